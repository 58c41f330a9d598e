//! The collections of documents.

use serde_json::{Value, json};

use crate::harness::{Server, Setup};
use crate::on_other_versions;

const TASKS: &str = "/collections/backgroundTasks";

fn filtered(wanted: &Value) -> String {
    let text = wanted.to_string();
    let escaped = url::form_urlencoded::byte_serialize(text.as_bytes());
    format!("{TASKS}?where={}", String::from_iter(escaped))
}

async fn ids(server: &Server, path: &str) -> String {
    let found = server.read(path).await;
    let documents = found["documents"].as_array().unwrap().iter();
    documents.map(|it| it["id"].as_str().unwrap()).collect()
}

async fn check_filters(setup: Setup) {
    let mut server = setup.start().await;
    for (id, data) in [
        ("a", json!({"n": 10, "at": "2026-02", "flag": true})),
        ("b", json!({"n": 9.5, "at": "2026-01", "it's": "\\'"})),
        ("c", json!({"n": "10", "at": null, "flag": {"n": 1}})),
        ("d", json!({"n": -1, "at": "x".repeat(3000), "flag": false})),
    ] {
        let line = format!("PUT {TASKS}/{id}");
        server.done(&line, json!({"data": data})).await;
    }
    // ClickHouse could parse none of this.
    let awkward = r#"{"n":1.50,"half":"\ud83d","huge":1e999}"#;
    let (line, other) = (
        "PUT /collections/blobs/a",
        "/collections/blobs?where=%7B%22n%22:1.5%7D",
    );
    server
        .ask_raw(line, format!(r#"{{"data":{awkward}}}"#))
        .await
        .ok();
    server.crash_and_restart().await;
    assert!(server.look(other).await.text.contains(awkward));

    for (wanted, expected) in [
        (json!({}), "abcd"),
        (json!({"n": 10.0}), "a"),
        (json!({"n": "10"}), "c"),
        (json!({"n": {"gt": -1, "lte": 9.5}}), "b"),
        (json!({"n": {"in": [-1, "10"]}}), "cd"),
        (json!({"n": {"in": []}}), ""),
        (json!({"at": {"lt": "2026-02"}}), "b"),
        (json!({"at": null}), "c"),
        (json!({"at": {"exists": true}, "flag": false}), "d"),
        (json!({"flag": {"exists": false}}), "b"),
        (json!({"it's": "\\'"}), "b"),
    ] {
        assert_eq!(ids(&server, &filtered(&wanted)).await, expected, "{wanted}");
    }
    for (query, expected) in [
        ("orderBy=n", "cdba"),
        ("orderBy=n&direction=DESC&perPage=2&page=1", "dc"),
        ("orderBy=at&id=a&id=b&id=c", "cba"),
    ] {
        assert_eq!(ids(&server, &format!("{TASKS}?{query}")).await, expected);
    }

    let numbers = format!("DELETE {}&limit=2", filtered(&json!({"n": {"gte": -5}})));
    for (deleted, has_more) in [(2, true), (1, false)] {
        let expected = json!({"deleted": deleted, "hasMore": has_more});
        assert_eq!(server.done(&numbers, Value::Null).await, expected);
    }
    assert_eq!(ids(&server, TASKS).await, "c");
    server
        .done("DELETE /state/domains/backgroundTasks", Value::Null)
        .await;
    assert_eq!(ids(&server, TASKS).await, "");
    assert_eq!(server.sql("SELECT id FROM blobs").await, "a");
}

on_other_versions!(filters_hold, check_filters);

#[tokio::test]
async fn filters_compare_values_of_one_type_on_two_shards() {
    check_filters(Setup::sharded().await).await;
}

#[tokio::test]
async fn a_refused_request_names_its_field_and_stores_nothing() {
    let server = Server::start().await;
    let version =
        |collection| json!({"collection": collection, "id": "v", "data": {"agentId": "a"}});
    let with =
        |other| json!({"data": {"createdAt": "2026-01-01T00:00:00.250Z"}, "alsoSave": [other]});
    let agent = "PUT /collections/agents/a";
    let list = |wanted| format!("GET {}", filtered(&wanted));
    for (line, body, field) in [
        (
            agent.to_owned(),
            with(version("blobs")),
            "alsoSave[0].collection",
        ),
        (agent.to_owned(), json!({"data": []}), "data"),
        (agent.to_owned(), json!({"name": "no data"}), "name"),
        ("GET /collections/agent/a".into(), Value::Null, "collection"),
        (format!("DELETE {TASKS}"), Value::Null, "where"),
        (list(json!({"n": {"like": 1}})), Value::Null, "where.n"),
        (list(json!({"n": [1]})), Value::Null, "where.n"),
        (list(json!({"n": {}})), Value::Null, "where.n"),
        (
            list(json!({"n": {"in": vec![1; 201]}})),
            Value::Null,
            "where",
        ),
    ] {
        let reply = server.ask(&line, body).await;
        assert_eq!(
            (reply.status, &reply.json()["field"]),
            (400, &json!(field)),
            "{line}"
        );
    }
    let conditional = server.call(agent, &with(version("agentVersions")));
    let refused = conditional.header("if-match", "*").send().await.unwrap();
    assert_eq!(refused.status(), 412);
    assert_eq!(ids(&server, "/collections/agentVersions").await, "");

    server.done(agent, with(version("agentVersions"))).await;
    server.state_stored().await;
    let joined =
        "SELECT a.created_at, v.id FROM agents AS a JOIN agent_versions AS v ON v.agent_id = a.id";
    assert_eq!(server.sql(joined).await, "2026-01-01 00:00:00.250\tv");
}
