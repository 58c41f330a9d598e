//! Mastra's searches and aggregates on other versions and on shards. The adapter's tests check their results in full.

use serde_json::{Value, json};

use crate::harness::Setup;

fn test(field: &str, operator: &str, value: Value) -> Value {
    json!({"type": "test", "field": field, "operator": operator, "value": value})
}

fn some(collection: &str, predicate: Value) -> Value {
    json!({"type": "relation", "collection": collection, "quantifier": "some", "predicate": predicate})
}

async fn check(setup: Setup) {
    let server = setup.start().await;
    let (mut spans, mut scores, mut metrics) = (Vec::new(), Vec::new(), Vec::new());
    for number in 1..=8 {
        let (trace, time) = (
            format!("trace {number}"),
            format!("2026-01-01T00:0{number}:00Z"),
        );
        let (thread, input) = (format!("t{}", number % 2), format!("Café {number}"));
        spans.push(json!({
            "traceId": trace, "spanId": "root", "name": input, "spanType": "agent_run", "threadId": thread,
            "startedAt": time, "endedAt": time, "input": input, "tags": ["a"], "metadata": {"tier": "gold"},
        }));
        let event = |mut own: Value| {
            (own["traceId"], own["spanId"], own["timestamp"]) =
                (json!(trace), json!("root"), json!(time));
            own
        };
        scores.push(event(
            json!({"scoreId": trace, "scorerId": "s", "score": number}),
        ));
        let name = "mastra_model_total_input_tokens";
        metrics.push(event(json!({"metricId": trace, "name": name, "value": 10, "estimatedCost": 0.5, "costUnit": "USD"})));
    }
    server
        .done("POST /mastra/spans", json!({"spans": spans}))
        .await;
    server
        .done("POST /mastra/events/scores", json!({"events": scores}))
        .await;
    server
        .done("POST /mastra/events/metrics", json!({"events": metrics}))
        .await;

    let args = [
        some("scores", test("score", "gt", json!(4))),
        some("spans", test("all", "hasAllTokens", json!("CAFÉ"))),
        test("metadata.tier", "eq", json!("gold")),
    ];
    let wanted = json!({"type": "boolean", "operator": "and", "args": args});
    let select = json!({"of": "traces", "from": "2026-01-01T00:00:00Z", "where": wanted});
    let search = json!({"select": select, "orderBy": [{"field": "startedAt"}], "limit": 1, "includeTotal": true});
    let found = server.done("POST /mastra/span-search", search).await;
    assert_eq!(
        (&found["spans"][0]["traceId"], &found["total"]),
        (&json!("trace 5"), &json!(4))
    );

    let aggregate = json!({
        "select": select, "groupBy": ["threadId", "tags"], "limit": 1, "intervalMs": 3_600_000,
        "measures": ["count", "tokens.total.sum", "cost.sum", "duration.p90", "timeToFirstToken.avg"],
        "having": some("traces", some("scores", test("score", "eq", json!(7)))),
    });
    let rows = &server.done("POST /mastra/span-aggregates", aggregate).await["rows"];
    assert_eq!(
        (&rows[0]["keys"], &rows[0]["measures"]),
        (&json!(["t1", "a"]), &json!([2.0, 20.0, 1.0, 0.0, null]))
    );

    let select = json!({"of": "traces", "where": test("lastTraceId", "eq", json!("trace 8"))});
    let threads = &server
        .done(
            "POST /mastra/thread-search",
            json!({"select": select, "limit": 5}),
        )
        .await["threads"];
    assert_eq!(
        (&threads[0]["traceCount"], &threads[0]["first"]["traceId"]),
        (&json!(4), &json!("trace 2"))
    );
    let old = json!({"before": "2026-01-01T00:03:30Z"});
    assert_eq!(
        server.done("POST /mastra/spans/prune", old).await["deleted"],
        3
    );
}

#[tokio::test]
async fn they_work_on_two_shards() {
    check(Setup::sharded().await).await;
}

crate::on_other_versions!(they_work, check);
