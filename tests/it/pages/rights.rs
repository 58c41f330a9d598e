//! Who may see the pages, and who may save from them.

use reqwest::{Method, redirect};
use serde_json::json;

use super::{answer, assert_has};
use crate::harness::otlp::{Span, export, span, text, trace_id};
use crate::harness::{Server, Setup};

const READ_TOKEN: &str = "token-that+reads=";
const INGEST_TOKEN: &str = "token-that-sends";
const API_TOKEN: &str = "token-that-writes";

async fn guarded() -> Server {
    let setup = Setup::shared().await.set("read_token", READ_TOKEN);
    let setup = setup
        .set("ingest_token", INGEST_TOKEN)
        .set("api_token", API_TOKEN);
    let mut server = setup.start().await;
    let client = spanhouse::internal::http_client(&server.endpoint("api").parse().unwrap());
    server.http = client.redirect(redirect::Policy::none()).build().unwrap();
    server
}

fn form(fields: &[(&str, &str)]) -> String {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields).finish()
}

async fn sign_in(server: &Server, token: &str, next: &str) -> reqwest::Response {
    let request = server.request(Method::POST, "/sign-in");
    let request = request.body(form(&[("token", token), ("next", next)]));
    request.send().await.unwrap()
}

#[tokio::test]
async fn only_a_token_that_reads_opens_the_pages_and_signing_in_stays_on_this_site() {
    let server = guarded().await;
    let mut demo = server.client(&["demo", "--traces", "10"]);
    demo.env("SPANHOUSE_INGEST_TOKEN", INGEST_TOKEN);
    assert!(crate::harness::run(demo).await.status.success());

    let refused = sign_in(&server, INGEST_TOKEN, "/").await;
    assert!(refused.status() == 401 && !refused.headers().contains_key("set-cookie"));
    for next in [
        "//a.invalid",
        "/\\a.invalid",
        "/\t/a.invalid",
        "http://a.invalid",
        "",
    ] {
        assert_eq!(
            sign_in(&server, READ_TOKEN, next).await.headers()["location"],
            "/"
        );
    }
    let signed_in = sign_in(&server, READ_TOKEN, "/models?from=1h").await;
    assert_eq!(signed_in.headers()["location"], "/models?from=1h");
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax"), "{cookie}");
    let cookie = cookie.split(';').next().unwrap();

    let part = format!("/parts/traces/{}", trace_id(1));
    for (path, status) in [
        ("/", 200),
        ("/conversations/c", 404),
        ("/parts/overview", 200),
        ("/parts/completions?typed=%7B%24", 200),
        ("/parts/facets/keys", 200),
        ("/parts/live", 200),
        ("/logs", 200),
        ("/charts", 200),
        (&part, 404),
    ] {
        let get = || server.request(Method::GET, path);
        assert_eq!(answer(get()).await.0, 401, "{path}");
        assert_eq!(
            answer(get().bearer_auth(INGEST_TOKEN)).await.0,
            401,
            "{path}"
        );
        assert_eq!(
            answer(get().bearer_auth(READ_TOKEN)).await.0,
            status,
            "{path}"
        );
        assert_eq!(
            answer(get().header("cookie", cookie)).await.0,
            status,
            "{path}"
        );
    }
    assert_eq!(server.get("/assets/pages.css").await.status(), 200);
}

#[tokio::test]
async fn saving_takes_a_key_that_writes_and_a_form_of_this_site_and_happens_once() {
    let server = guarded().await;
    let traced = Span {
        attributes: vec![text("gen_ai.conversation.id", "t"), text("user.id", "ada")],
        ..span(1, 1)
    };
    let send = server
        .otlp_post("application/x-protobuf")
        .bearer_auth(API_TOKEN);
    let body = prost::Message::encode_to_vec(&export([traced]));
    assert_eq!(answer(send.body(body)).await.0, 200);
    let mut cookies = Vec::new();
    for token in [READ_TOKEN, API_TOKEN] {
        let signed_in = sign_in(&server, token, "/").await;
        let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
        cookies.push(cookie.split(';').next().unwrap().to_owned());
    }
    let (reader, writer, here) = (&*cookies[0], &*cookies[1], server.endpoint("api"));
    let trace = format!("/traces/{}", trace_id(1));
    let post = async |last: &str, cookie: &str, origin: Option<&str>, score: &str| {
        let mut request = server.request(Method::POST, &format!("{trace}/{last}"));
        if let Some(origin) = origin {
            request = request.header("origin", origin);
        }
        let fields = form(&[
            ("nonce", "7b0c2f0e-5d55-4c3e-9a51-0d6f3c1b8a42"),
            ("scorer", "tone"),
            ("score", score),
            ("comment", "Too\r\ncurt"),
            ("dataset", "Misses"),
            ("input", "Hi"),
        ]);
        answer(request.header("cookie", cookie).body(fields)).await
    };
    let get = async |path: &str| {
        let request = server.request(Method::GET, path).bearer_auth(READ_TOKEN);
        answer(request).await.1
    };
    let list = async |path: &str, member: &str| {
        let found: serde_json::Value = serde_json::from_str(&get(path).await).unwrap();
        found[member].as_array().unwrap().clone()
    };
    let scores = format!("/api/v1{trace}/scores");

    assert_has(
        &get(&format!("{trace}/review")).await,
        "needs a key that may write",
    );
    for last in ["scores", "dataset-items"] {
        assert_eq!(post(last, "", Some(here), "1").await.0, 401);
        for (cookie, origin) in [
            (reader, Some(here)),
            (writer, None),
            (writer, Some("null")),
            (writer, Some("http://elsewhere.invalid")),
        ] {
            assert_eq!(post(last, cookie, origin, "1").await.0, 403, "{origin:?}");
        }
    }
    let (status, html) = post("scores", writer, Some(here), "good").await;
    assert!(status == 400 && html.contains("must be a number") && html.contains("curt"));
    let by_api = server.request(Method::PUT, "/api/v1/threads/t");
    let by_api = by_api.header("cookie", writer).header("origin", here);
    assert_eq!(answer(by_api.body("{}")).await.0, 401);
    assert!(list(&scores, "scores").await.is_empty());
    assert!(list("/api/v1/datasets", "datasets").await.is_empty());

    for last in ["scores", "scores", "dataset-items", "dataset-items"] {
        let (status, html) = post(last, writer, Some(here), " 0.25").await;
        assert_eq!(status, 303, "{html}");
    }
    let saved = list(&scores, "scores").await.into_iter();
    let saved =
        saved.map(|it| json!([it["score"], it["reason"], it["threadId"], it["resourceId"]]));
    assert_eq!(
        Vec::from_iter(saved),
        [json!([0.25, "Too\ncurt", "t", "ada"])]
    );
    let datasets = list("/api/v1/datasets", "datasets").await;
    assert_eq!(datasets.len(), 1);
    let items = format!(
        "/api/v1/datasets/{}/items",
        datasets[0]["id"].as_str().unwrap()
    );
    assert_eq!(list(&items, "items").await.len(), 1);
}
