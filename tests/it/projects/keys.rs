use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;
use reqwest::Method;

use super::{BLOG, RELOADED, SHOP, key, project};
use crate::harness::otlp::{Span, export, span, text, trace_id};
use crate::harness::{Server, Setup, eventually, kill};

async fn status(server: &Server, header: &str, value: &str) -> u16 {
    let request = server.request(Method::GET, "/api/v1/threads");
    request
        .header(header, value)
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}

/// The cookie that it gets.
async fn post_form(server: &Server, path: &str, cookie: &str, body: String) -> String {
    let client = spanhouse::internal::http_client(&"http://127.0.0.1".parse().unwrap());
    let client = client
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let request = client.post(format!("{}{path}", server.endpoint("api")));
    let response = request
        .header("cookie", cookie)
        .body(body)
        .send()
        .await
        .unwrap();
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    cookie.split(';').next().unwrap().to_owned()
}

#[tokio::test]
async fn a_key_is_rotated_under_load_on_one_connection_and_no_span_is_lost() {
    let setup = Setup::shared().await;
    let old = project(&setup, "shop") + &key("old", "shop", SHOP);
    let mut server = setup.clone().config(&old).start().await;
    let printed = server
        .cli(&["key", "new", "--project", "shop", "--name", "new"])
        .await;
    let token = printed.lines().nth(2).unwrap().to_owned();
    let new = &printed[printed.find("[[keys]]").unwrap()..];
    assert!(!new.contains(&token));

    assert_eq!(
        status(&server, "authorization", &format!("Bearer {SHOP}")).await,
        200
    );
    let (in_use, is_over) = (Mutex::new(SHOP), AtomicBool::new(false));
    let mut grpc = server.grpc().await;
    let send = async {
        let mut sent = 0;
        while !is_over.load(SeqCst) {
            sent += 1;
            // As an exporter does that copies its headers into its spans.
            let token = *in_use.lock().unwrap();
            let attributes = vec![text("headers", token)];
            let mut request = tonic::Request::new(export([Span {
                attributes,
                ..span(1, sent)
            }]));
            let bearer = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", bearer);
            grpc.export(request).await.unwrap();
        }
        sent
    };
    let rotate = async {
        server.reconfigure(&format!("{old}{new}"), RELOADED).await;
        *in_use.lock().unwrap() = &token;
        server
            .reconfigure(&(project(&setup, "shop") + new), RELOADED)
            .await;
        is_over.store(true, SeqCst);
    };
    let (sent, ()) = tokio::join!(send, rotate);
    assert_eq!(
        status(&server, "authorization", &format!("Bearer {SHOP}")).await,
        401
    );
    let spans = server.present(&token).spans(1).await;
    assert_eq!(spans.len() as u64, sent);
    assert!(
        spans
            .iter()
            .all(|span| span.attributes == [text("headers", "[masked]")])
    );
}

#[tokio::test]
async fn a_sign_in_outlasts_a_restart_but_not_signing_out_or_its_key() {
    let both = key("ada", "default", SHOP) + &key("bob", "default", BLOG);
    let mut server = Setup::shared().await.config(&both).start().await;
    let mut cookies = Vec::new();
    for token in [SHOP, SHOP, BLOG] {
        cookies.push(post_form(&server, "/sign-in", "", format!("token={token}")).await);
    }
    assert!(!cookies[0].contains(SHOP));
    post_form(&server, "/sign-out", &cookies[0], String::new()).await;
    server.crash_and_restart().await;
    let statuses = async || {
        let all = cookies
            .iter()
            .map(|cookie| status(&server, "cookie", cookie));
        futures_util::future::join_all(all).await
    };
    assert_eq!(statuses().await, [401, 200, 200]);
    server
        .reconfigure(&key("bob", "default", BLOG), RELOADED)
        .await;
    assert_eq!(statuses().await, [401, 401, 200]);
    server.reconfigure(&both, RELOADED).await;
    assert_eq!(statuses().await, [401, 401, 200]);
    // The last key's removal lets nobody in, rather than everyone.
    server.reconfigure("", RELOADED).await;
    assert_eq!(statuses().await, [401; 3]);
}

#[tokio::test]
async fn a_wrong_file_keeps_the_old_settings_and_a_right_one_adds_a_project() {
    let setup = Setup::shared().await;
    let good = project(&setup, "shop") + &key("shop-ci", "shop", SHOP);
    let mut server = setup.clone().config(&good).start().await;
    server.present(SHOP).send(&export([span(1, 1)])).await;
    let of_blog = key("blog-ci", "blog", BLOG);
    for (wrong, reason) in [
        (format!("{good}token = {BLOG}"), "line"),
        (format!("{good}{of_blog}"), "there is no [projects.blog]"),
        (
            format!("{good}{}", key("twin", "shop", SHOP)),
            "shop-ci and twin must differ",
        ),
        (good.replace("'write'", "'admin'"), "a right is"),
        (good.replace("token", "token_sha256"), "64 hex digits"),
        (good.replace("_shop\"", "_moved\""), "takes a restart"),
        (
            format!("{good}[projects.a-b]\n[projects.a_b]"),
            "would share the database",
        ),
        (format!("{good}[projects.'../up']"), "must be named with"),
    ] {
        server.setup.clone().config(&wrong);
        kill(server.process.pid(), Signal::SIGHUP);
        eventually(reason, async || {
            let log = server.process.log();
            let mut refusals = log
                .lines()
                .filter(|line| line.contains("keeping the old settings"));
            refusals.any(|line| line.contains(reason))
        })
        .await;
        assert_eq!(server.spans(1).await.len(), 1);
    }
    let log = server.process.log();
    assert!(!log.contains(SHOP) && !log.contains(BLOG), "{log}");

    let blog = project(&setup, "blog") + "mask_attributes = ['email']\n" + &of_blog;
    let masks_card = good.replace("[[keys]]", "mask_attributes = ['card']\n[[keys]]");
    server.reconfigure(&(masks_card + &blog), RELOADED).await;
    for (token, expected) in [(SHOP, ["a", "[masked]"]), (BLOG, ["[masked]", "b"])] {
        let attributes = vec![text("email", "a"), text("card", "b")];
        server
            .present(token)
            .send(&export([Span {
                attributes,
                ..span(2, 1)
            }]))
            .await;
        let stored =
            &server.read(&format!("/traces/{}", trace_id(2))).await["spans"][0]["attributes"];
        assert_eq!([&stored["email"], &stored["card"]], expected);
    }
}

#[tokio::test]
async fn a_key_has_only_its_rights_and_may_have_several_projects() {
    let setup = Setup::shared().await;
    let reader = key("reader", "default,shop", SHOP).replace("'ingest', 'read', 'write'", "'read'");
    let writer = key("writer", "default", BLOG).replace("'ingest', 'read', ", "");
    let toml = project(&setup, "shop") + &reader + &writer;
    let server = setup.config(&toml).start().await;
    for (token, project, line, allowed) in [
        (SHOP, "default", "GET /threads", true),
        (SHOP, "shop", "GET /threads", true),
        (SHOP, "shop", "DELETE /threads/t", false),
        (SHOP, "default", "GET /collections/channelConfigs", false),
        (SHOP, "default", "GET /collections/%63hannelConfigs", false),
        (BLOG, "default", "DELETE /threads/t", true),
        (BLOG, "default", "GET /threads", false),
        (BLOG, "default", "POST /backup", false),
    ] {
        let request = server
            .call(line, &serde_json::Value::Null)
            .bearer_auth(token);
        let status = request
            .header("x-scope-orgid", project)
            .send()
            .await
            .unwrap()
            .status();
        assert_eq!(
            (status.is_success(), status == 403),
            (allowed, !allowed),
            "{line}"
        );
    }
}
