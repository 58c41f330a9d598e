//! What can be told of the pages without a browser. `tests/outside/pages.test.mjs` has the rest.

use reqwest::{Method, RequestBuilder, redirect};
use serde_json::{Value, json};

use crate::harness::otlp::{START, Span, export, span, text, trace_id};
use crate::harness::{Server, Setup};

const READ_TOKEN: &str = "token-that+reads=";
const INGEST_TOKEN: &str = "token-that-sends";

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.header("accept", "text/html").send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn expect(server: &Server, path: &str, status: u16, words: &str) -> String {
    let (answered, html) = answer(server.request(Method::GET, path)).await;
    assert!(
        answered == status && html.contains(words),
        "{path}: {answered} {html}"
    );
    html
}

async fn write(server: &Server, method: Method, path: &str, body: String) {
    let request = server.request(method, &format!("/api/v1{path}"));
    let (status, why) = answer(request.body(body)).await;
    assert_eq!(status, 200, "{why}");
}

#[tokio::test]
async fn errors_are_pages_that_say_what_happened_but_under_the_api() {
    let server = Server::start().await;
    let at = |id, start| Span {
        start_time_unix_nano: start,
        end_time_unix_nano: start,
        ..span(2, id)
    };
    server
        .send(&export([span(1, 1), at(1, 0), at(2, u64::MAX)]))
        .await;
    let trace = |number, rest| format!("/traces/{}{rest}", trace_id(number));
    for (path, status, words) in [
        ("/nowhere", 404, "no page at this address"),
        ("/traces/xyz", 400, "32 hex digits"),
        ("/traces?id=xyz", 400, "32 hex digits"),
        (&trace(9, ""), 404, "no trace has the id"),
        (&trace(1, "?page=9&span=no&zoom=ff"), 200, "treeitem"),
        (&trace(2, ""), 200, "treeitem"),
        ("/?status=odd", 400, "status: must be one of"),
        ("/?cursor=x", 400, "cursor:"),
        ("/?service=nobody", 200, "No trace has a span"),
        ("/services", 200, "Per minute"),
        ("/services?from=1970-01-01&to=9999-01-01", 200, "Per minute"),
        ("/services?from=9999-01-01", 200, "No span started"),
        ("/services?to=0", 200, "No span started"),
        ("/models?groupBy=colour", 400, "groupBy:"),
        ("/conversations?page=-1", 400, "page must be"),
        ("/conversations/none", 404, "no such conversation"),
        ("/workflows/a/runs/b", 404, "no such workflow run"),
        ("/experiments/none", 404, "no such experiment"),
    ] {
        let html = expect(&server, path, status, words).await;
        assert!(html.starts_with("<!doctype html>"), "{path}");
    }
    let (_, unknown) = answer(server.request(Method::GET, "/api/v1/nowhere")).await;
    assert_eq!(
        serde_json::from_str::<Value>(&unknown).unwrap()["status"],
        404
    );
    let for_program = server.get("/nowhere").await;
    assert_eq!(
        for_program.headers()["content-type"],
        "application/problem+json"
    );
    let page = server.get("/").await;
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
}

#[tokio::test]
async fn a_domain_that_is_off_says_so_and_leaves_the_others_working() {
    let start = async |off: &[&str]| {
        let lines = String::from_iter(off.iter().map(|domain| format!("{domain} = 'off'\n")));
        let setup = Setup::shared().await.config(&format!("[domains]\n{lines}"));
        setup.start().await
    };
    let server = start(&["memory", "scores", "workflows"]).await;
    server.cli(&["demo", "--traces", "30"]).await;
    let usage = server.json("/api/v1/usage?groupBy=thread").await;
    let thread = usage["groups"][0]["threadId"].as_str().unwrap();
    let newest = server.json("/api/v1/traces?limit=1").await;
    let newest = newest["traces"][0]["traceId"].as_str().unwrap();
    expect(
        &server,
        "/conversations",
        501,
        "memory domain is turned off",
    )
    .await;
    expect(&server, "/workflows", 501, "workflows domain is turned off").await;
    expect(&server, &format!("/traces/{newest}"), 200, "treeitem").await;
    let html = expect(&server, &format!("/conversations/{thread}"), 200, newest).await;
    assert!(html.contains("memory domain is turned off"));
    let html = expect(&server, "/experiments", 200, "Policies first").await;
    assert!(html.contains("scores domain is turned off"));

    let server = start(&["observability", "experiments"]).await;
    for path in ["/", "/services", "/models", &format!("/traces/{newest}")] {
        expect(&server, path, 501, "observability domain is turned off").await;
    }
    expect(
        &server,
        "/experiments",
        501,
        "experiments domain is turned off",
    )
    .await;
    write(
        &server,
        Method::PUT,
        "/threads/~..",
        r#"{"resourceId": "u"}"#.into(),
    )
    .await;
    let halved = r#"{"messages": [{"threadId": "..", "role": "user",
        "content": {"n": 1e999, "parts": [{"type": "text", "text": "cut \ud83d"}]}}]}"#;
    write(&server, Method::POST, "/messages", halved.into()).await;
    expect(
        &server,
        "/conversations",
        200,
        r#"href="/conversations/~..""#,
    )
    .await;
    let html = expect(&server, "/conversations/~..", 200, ">cut \u{fffd}<").await;
    assert!(html.contains("observability domain is turned off"));
}

#[tokio::test]
async fn a_long_conversation_is_paged_with_each_trace_beside_its_turn() {
    let server = Server::start().await;
    let (turns, minute) = (0..150_u64, 60_000_000_000);
    let messages = turns.clone().flat_map(|turn| {
        // The message is made just before its trace begins, or just after.
        let asked = (START + turn * minute) / 1_000_000 - 20 + 40 * (turn % 2);
        [("user", asked), ("assistant", asked + 500)].map(|(role, time)| {
            json!({"threadId": "t", "role": role, "createdAt": time, "content": format!("[{role} {turn}]")})
        })
    });
    let messages = json!({"messages": Vec::from_iter(messages)});
    write(&server, Method::POST, "/messages", messages.to_string()).await;
    let traces = turns.map(|turn| Span {
        start_time_unix_nano: START + turn * minute,
        end_time_unix_nano: START + turn * minute + minute / 60,
        attributes: vec![text("gen_ai.conversation.id", "t")],
        ..span(u128::from(turn) + 1, 1)
    });
    server.send(&export(traces)).await;
    for (page, link, turns) in [
        (0, "Earlier messages", 50..150),
        (1, "Later messages", 0..50),
    ] {
        let html = expect(&server, &format!("/conversations/t?page={page}"), 200, link).await;
        let shown = Vec::from_iter(html.split(r#"class="turn""#).skip(1));
        assert_eq!(shown.len(), turns.clone().count());
        for (html, turn) in shown.into_iter().zip(turns) {
            assert!(html.contains(&format!("[user {turn}]")), "{html}");
            assert!(html.contains(&trace_id(turn + 1)), "{html}");
            assert_eq!(html.matches("/traces/").count(), 1, "{html}");
        }
    }
}

#[tokio::test]
async fn only_a_token_that_reads_opens_the_pages_and_signing_in_stays_on_this_site() {
    let setup = Setup::shared().await.set("read_token", READ_TOKEN);
    let mut server = setup.set("ingest_token", INGEST_TOKEN).start().await;
    let client = spanhouse::internal::http_client(&server.endpoint("api").parse().unwrap());
    server.http = client.redirect(redirect::Policy::none()).build().unwrap();
    let mut demo = server.client(&["demo", "--traces", "10"]);
    demo.env("SPANHOUSE_INGEST_TOKEN", INGEST_TOKEN);
    assert!(crate::harness::run(demo).await.status.success());

    let sign_in = async |token, next| {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let form = form
            .extend_pairs([("token", token), ("next", next)])
            .finish();
        let request = server.request(Method::POST, "/sign-in").body(form);
        request.send().await.unwrap()
    };
    let refused = sign_in(INGEST_TOKEN, "/").await;
    assert!(refused.status() == 401 && !refused.headers().contains_key("set-cookie"));
    for next in [
        "//a.invalid",
        "/\\a.invalid",
        "/\t/a.invalid",
        "http://a.invalid",
        "",
    ] {
        assert_eq!(sign_in(READ_TOKEN, next).await.headers()["location"], "/");
    }
    let signed_in = sign_in(READ_TOKEN, "/models?from=1h").await;
    assert_eq!(signed_in.headers()["location"], "/models?from=1h");
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax"), "{cookie}");
    let cookie = cookie.split(';').next().unwrap();

    let part = format!("/parts/traces/{}", trace_id(1));
    for (path, status) in [
        ("/", 200),
        ("/conversations/c", 404),
        ("/parts/overview", 200),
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
