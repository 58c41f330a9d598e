//! Cost: where it comes from, and that every place which shows it agrees.

use serde_json::{Value, json};

use crate::harness::otlp::{Span, export, span, text, trace_id};
use crate::harness::{Server, Setup};

/// Those of the reduced bug reports.
const PRICES: &str = "
    [[prices]]
    model = 'example-large-*'
    input = 3.0
    output = 15.0
    cache_read = 0.3
    cache_write = 3.75
    [[prices]]
    model = 'example-small-*'
    input = 1.0
    output = 2.0";

#[tokio::test]
async fn the_reported_faults_have_their_right_tokens_and_cost() {
    let server = Setup::shared().await.config(PRICES).start().await;
    for (report, expected) in [
        (
            "01-call-under-tool-under-call",
            json!([3, 9050, 307, 0.031564]),
        ),
        (
            "02-langfuse-usage-in-openai-shape",
            json!([2, 1700, 120, 0.0042]),
        ),
        ("04-cache-read-outside-input", json!([1, 5000, 100, 0.0111])),
        ("06-flat-token-names", json!([1, 9712, 240, 0.008961])),
    ] {
        let total = import(&server, report).await;
        let figures = ["callCount", "inputTokens", "outputTokens", "cost"].map(|name| &total[name]);
        assert_eq!(json!(figures), expected, "{report}");
    }
    let total = import(&server, "07-cost-from-sender").await;
    assert_eq!(
        json!([total["cost"], total["unpricedCallCount"]]),
        json!([0.75, 0])
    );
}

async fn import(server: &Server, report: &str) -> Value {
    let path = format!(
        "{}/tests/data/reports/{report}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    server.cli(&["import", &path]).await;
    let usage = format!("/api/v1/usage?service=case{}", &report[..2]);
    server.json(&usage).await["total"].take()
}

/// A million tokens of input.
fn call(id: u64, model: &str, reported: Option<&str>) -> Span {
    let mut attributes = vec![
        text("gen_ai.operation.name", "chat"),
        text("gen_ai.provider.name", "openai"),
        text("gen_ai.request.model", model),
        text("gen_ai.usage.input_tokens", "1000000"),
        text("gen_ai.conversation.id", "talk"),
    ];
    attributes.extend(reported.map(|cost| text("gen_ai.usage.cost", cost)));
    Span {
        attributes,
        ..span(1, id)
    }
}

/// `shown` is how people read the total.
async fn agree(server: &Server, cost: f64, unpriced: u64, currency: &str, shown: &str) {
    let expected = json!([cost, unpriced, currency]);
    let usage = server.json("/api/v1/usage").await;
    let total = &usage["total"];
    assert_eq!(
        json!([total["cost"], total["unpricedCallCount"], usage["currency"]]),
        expected
    );
    let trace = &server.json("/api/v1/traces").await["traces"][0];
    assert_eq!(
        json!([trace["cost"], trace["unpricedCallCount"], trace["currency"]]),
        expected
    );
    for view in [
        "model_usage",
        "model_usage_between(since = 0, until = 4000000000)",
    ] {
        let sums = format!("SELECT round(sum(cost), 10), countIf(cost IS NULL) FROM {view}");
        assert_eq!(server.sql(&sums).await, format!("{cost}\t{unpriced}"));
    }
    for command in [&["search"][..], &["trace", &trace_id(1)]] {
        let printed = server.cli(command).await;
        assert!(printed.contains(shown), "{printed}");
    }
    let trace_page = format!("/traces/{}", trace_id(1));
    for page in ["/", "/models", "/conversations/talk", &trace_page] {
        let html = server.get(page).await.text().await.unwrap();
        assert!(html.contains(shown), "{page}: {html}");
    }
}

async fn check_precedence(setup: Setup) {
    let mut server = setup.start().await;
    let calls = [
        call(1, "gpt-4o-mini-2024-07-18", None),
        call(2, "gpt-4o-mini", Some("2")),
        call(3, "it's ours", Some("4")),
        call(4, "unknown", None),
    ];
    server.send(&export(calls)).await;
    agree(&server, 6.15, 1, "USD", "≥ $6.15").await;

    let ours = "[[prices]]\nmodel = \"it's *\"\ninput = 10";
    for (currency, cost, unpriced, shown) in [
        ("USD", 12.15, 1, "≥ $12.15"),
        ("eur", 10.0, 3, "≥ 10.00 EUR"),
    ] {
        server.process.kill();
        server = setup
            .clone()
            .config(&format!("currency = '{currency}'\n{ours}"))
            .start()
            .await;
        agree(&server, cost, unpriced, &currency.to_uppercase(), shown).await;
    }

    let without_clock = Span {
        trace_id: 2u128.to_be_bytes().into(),
        start_time_unix_nano: 1,
        ..call(1, "it's early", None)
    };
    server.send(&export([without_clock])).await;
    let found = server.json("/api/v1/traces?to=1970-01-02").await;
    assert_eq!(found["traces"][0]["cost"], 10.0);
}

#[tokio::test]
async fn own_prices_win_over_reported_costs_and_those_over_the_list_and_currencies_never_mix() {
    check_precedence(Setup::shared().await).await;
}

#[tokio::test]
async fn prices_apply_on_two_shards() {
    check_precedence(Setup::sharded().await).await;
}

crate::on_other_versions!(prices_apply, check_precedence);

#[tokio::test]
async fn the_demo_has_a_cost_for_every_call() {
    let server = Server::start().await;
    server.cli(&["demo"]).await;
    let total = &server.json("/api/v1/usage").await["total"];
    assert_eq!(total["unpricedCallCount"], 0);
    assert!(total["cost"].as_f64().unwrap() > 0.0);
}
