//! Traces by id, searches, and the names and values for an editor.

use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};

use super::messages::{FoundTrace, SearchResponse, pairs};
use super::{SECOND, read, refusal, send_requests};
use crate::harness::Server;
use crate::harness::otlp::{START, trace_id};

#[derive(Message)]
struct Wrapped {
    #[prost(message, optional, tag = "1")]
    trace: Option<TracesData>,
}

async fn search(server: &Server, query: &str, spans_per_set: &str) -> Vec<FoundTrace> {
    let parameters = [("q", query), ("spss", spans_per_set), ("tableType", "raw")];
    read::<SearchResponse>(server, "search", &parameters)
        .await
        .traces
}

#[tokio::test]
async fn a_trace_comes_as_protobuf_or_in_its_json_mapping() {
    let server = Server::start().await;
    send_requests(&server).await;
    assert_eq!(
        server.get("/tempo/api/echo").await.text().await.unwrap(),
        "echo"
    );
    let protobuf = async |route: &str| {
        let request = server.request(Method::GET, &format!("/tempo/api/{route}?start=1&end=2"));
        let response = request
            .header("accept", "application/protobuf")
            .send()
            .await;
        response
            .unwrap()
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap()
    };
    let whole = server.traces_data(&trace_id(5)).await;
    assert_eq!(
        TracesData::decode(protobuf("traces/5").await).unwrap(),
        whole
    );
    assert_eq!(
        Wrapped::decode(protobuf("v2/traces/05").await)
            .unwrap()
            .trace,
        Some(whole)
    );

    let batches = server.json("/tempo/api/traces/5").await["batches"].take();
    let wrapped = server.json("/tempo/api/v2/traces/5").await;
    assert_eq!(wrapped, json!({"trace": {"resourceSpans": batches}}));
    let spans = batches.as_array().unwrap().iter();
    let mut spans = spans.map(|batch| &batch["scopeSpans"][0]["spans"][0]);
    let root = spans.find(|span| span["name"] == "GET /odd").unwrap();
    assert_eq!(
        json!([
            root["traceId"],
            root["spanId"],
            root["kind"],
            root["status"]["code"]
        ]),
        json!([
            "AAAAAAAAAAAAAAAAAAAABQ==",
            "AAAAAAAAAAE=",
            "SPAN_KIND_SERVER",
            "STATUS_CODE_ERROR"
        ])
    );
    for (route, status) in [
        ("traces/7", 404),
        ("v2/traces/7", 404),
        ("v2/traces/xyz", 400),
    ] {
        assert_eq!(
            server.get(&format!("/tempo/api/{route}")).await.status(),
            status
        );
    }
}

#[tokio::test]
async fn a_search_has_the_sets_and_attributes_that_drilldown_reads() {
    let server = Server::start().await;
    send_requests(&server).await;
    let all = search(&server, "", "1").await;
    assert_eq!(
        Vec::from_iter(all.iter().map(|it| it.duration_ms)),
        [6000, 5000, 4000, 3000, 2000, 1000]
    );
    let (last, set) = (&all[0], &all[0].span_sets[0]);
    assert_eq!(
        [
            &last.trace_id,
            &last.root_service_name,
            &last.root_trace_name
        ],
        [&trace_id(6), "web", "GET /even"]
    );
    assert_eq!(last.start_time_unix_nano, (START + 60 * SECOND).to_string());
    assert_eq!(
        (
            last.service_stats["db"].span_count,
            last.service_stats["db"].error_count
        ),
        (1, 1)
    );
    assert_eq!(
        (set.matched, set.spans.len(), &*set.spans[0].duration_nanos),
        (2, 1, "6000000000")
    );
    assert_eq!(last.span_set.as_ref(), Some(set));

    let structure = "({nestedSetParent<0 && status = error} &>> { status = error }) || ({nestedSetParent<0 && status = error}) \
        | select(status, resource.service.name, name, nestedSetParent, nestedSetLeft, nestedSetRight)";
    let found = search(&server, structure, "20").await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.span_sets.len())),
        [1, 1]
    );
    assert_eq!(
        Vec::from_iter(
            found[0].span_sets[0]
                .spans
                .iter()
                .map(|it| pairs(&it.attributes))
        ),
        [
            "nestedSetParent=-1 status='error' service.name='web' nestedSetLeft=1 nestedSetRight=4",
            "nestedSetParent=1 status='error' service.name='db' nestedSetLeft=2 nestedSetRight=3",
        ]
    );
    let exceptions = "{true && status = error} | select(resource.service.name, event.exception.message,event.exception.type) with(most_recent=true)";
    assert_eq!(
        pairs(&search(&server, exceptions, "0").await[0].span_sets[0].spans[1].attributes),
        "status='error' service.name='db' exception.message='pool is empty'"
    );
    let grouped = search(&server, "{} | by(resource.service.name) | count() > 0", "3").await;
    assert_eq!(
        (grouped[0].span_sets.len(), &grouped[0].span_set),
        (2, &None)
    );
    assert_eq!(
        pairs(&grouped[0].span_sets[1].attributes),
        "by(resource.service.name)='db' count()=1"
    );

    let mistake = refusal(&server, "search", &[("q", "{ status = }")]).await;
    assert!(mistake.starts_with("q: line 1, column 12"), "{mistake}");
    assert!(
        refusal(&server, "search", &[("tags", "a=b")])
            .await
            .contains("TraceQL")
    );
    assert!(
        refusal(&server, "v2/search/tags", &[("scope", "x")])
            .await
            .starts_with("scope")
    );
}

pub async fn check_tags(server: &Server) {
    // Without a range, as Grafana asks by default.
    let scopes = server.json("/tempo/api/v2/search/tags?limit=5000").await["scopes"].take();
    assert_eq!(
        scopes[1],
        json!({"name": "resource", "tags": ["service.name"]})
    );
    assert_eq!(
        scopes[2],
        json!({"name": "event", "tags": ["exception.message"]})
    );
    assert!(
        scopes[3]["tags"]
            .as_array()
            .unwrap()
            .contains(&json!("span:cost"))
    );
    let of_failed: Value = read(
        server,
        "search/tags",
        &[("q", "{status=error}"), ("scope", "span")],
    )
    .await;
    assert_eq!(of_failed, json!({"tagNames": ["http.status", "tags"]}));

    for (tag, query, wanted) in [
        ("span.http.status", "", "int 200, int 500"),
        (".http.status", "{ duration > 4s }", "int 500"),
        (
            "resource.service.name",
            "{ resource.service.name = }",
            "string web, string db",
        ),
        ("span.tags", "{}", "string a, string b"),
        ("status", "", "keyword unset, keyword error"),
        (
            "name",
            "{ kind = server } > {}",
            "string SELECT, string chat",
        ),
        ("rootServiceName", "", "string web"),
        ("trace:user", "", "string ann"),
        ("event:name", "", "string exception"),
        ("duration", "", ""),
    ] {
        let found: Value = read(
            server,
            &format!("v2/search/tag/{tag}/values"),
            &[("q", query)],
        )
        .await;
        let found = found["tagValues"].as_array().unwrap().iter();
        let found = found.map(|it| format!("{} {}", it["type"], it["value"]).replace('"', ""));
        assert_eq!(Vec::from_iter(found).join(", "), wanted, "{tag}");
    }
    let plain: Value = read(server, "search/tag/service.name/values", &[("limit", "1")]).await;
    assert_eq!(plain, json!({"tagValues": ["web"]}));
}
