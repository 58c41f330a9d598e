//! Requests that grow when they are repaired, masked or encoded, against the server's peak memory.

use prost::Message;
use prost::encoding::encode_varint;

use crate::harness::otlp::{Export, Exported, JSON, PROTOBUF, export, gzip, span, trace_id};
use crate::harness::{Server, Setup};

const MAX_REQUEST: usize = 2 << 20;
/// Just under the limit.
const LARGE: usize = MAX_REQUEST - (64 << 10);
/// What docs/operations.md allows one request at a time: itself, its record, its columns and a span.
const BUDGET: usize = 4 * MAX_REQUEST + (3 * MAX_REQUEST / 2) + 4 * PIECE + 3 * MAX_REQUEST;
const PIECE: usize = 4 << 20;

const NAME: u8 = 5;
const ATTRIBUTE: u8 = 9;
const EVENT: u8 = 11;
const LINK: u8 = 13;

fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (mut out, body) = (vec![number << 3 | 2], parts.concat());
    encode_varint(body.len() as u64, &mut out);
    [out, body].concat()
}

fn pair(number: u8, key: &[u8], value: &[u8]) -> Vec<u8> {
    field(number, &[&field(1, &[key]), &field(2, &[value])])
}

fn string(byte: u8, len: usize) -> Vec<u8> {
    field(1, &[&vec![byte; len]])
}

fn array_of(value: &[u8]) -> Vec<u8> {
    field(5, &[&field(1, &[value])])
}

/// A span of a scope's list, with more fields.
fn tiny(trace: usize, id: usize, more: &[u8]) -> Vec<u8> {
    let (trace, id) = ((trace as u128).to_be_bytes(), (id as u64).to_be_bytes());
    field(2, &[&field(1, &[&trace]), &field(2, &[&id]), more])
}

fn request(spans: &[u8]) -> Vec<u8> {
    field(1, &[&field(2, &[spans])])
}

/// As many as fit in `LARGE`, numbered from 1, and how many that is.
fn many(each: impl Fn(usize) -> Vec<u8>) -> (Vec<u8>, usize) {
    let (mut bytes, mut count) = (Vec::new(), 0);
    while bytes.len() < LARGE {
        count += 1;
        bytes.extend(each(count));
    }
    (bytes, count)
}

fn key(number: usize) -> Vec<u8> {
    field(1, &[format!("{number:x}").as_bytes()])
}

struct Watched {
    server: Server,
    before: usize,
}

impl Watched {
    async fn start(setup: Setup) -> Self {
        let setup = setup
            .set("max_request_size", MAX_REQUEST)
            .set("batch_size", "1 MiB");
        let server = setup.set("batch_interval", "50ms").start().await;
        server.send(&export([span(u128::MAX, 1)])).await;
        server.spans_stored().await;
        let before = server.process.peak_memory();
        Self { server, before }
    }

    async fn post(&self, content_type: &str, body: &[u8]) -> reqwest::Response {
        let post = self
            .server
            .otlp_post(content_type)
            .header("content-encoding", "gzip");
        post.body(gzip(body)).send().await.unwrap()
    }

    /// Returns how many spans were rejected.
    async fn send(&self, case: &str, body: &[u8]) -> i64 {
        let reply = self.post(PROTOBUF, body).await;
        assert_eq!(reply.status(), 200, "{case}");
        let reply = Exported::decode(reply.bytes().await.unwrap()).unwrap();
        self.check(case).await;
        reply.partial_success.unwrap_or_default().rejected_spans
    }

    async fn check(&self, case: &str) {
        self.server.spans_stored().await;
        let grown = self.server.process.peak_memory() - self.before;
        println!("{case}: {} MiB", grown >> 20);
        assert!(grown < BUDGET, "{case} took {} MiB", grown >> 20);
    }

    async fn count(&self) -> usize {
        let count = self.server.sql("SELECT count() - 1 FROM spans").await;
        count.parse().unwrap()
    }
}

#[tokio::test]
async fn nesting_does_not_multiply_a_text_that_is_repaired_or_masked() {
    let watched = Watched::start(Setup::shared().await.set("mask_attributes", "secret")).await;
    let text = field(1, &[&vec![b'a'; LARGE], b"secret\xff"]);
    let in_map = |value: Vec<u8>, _| field(6, &[&pair(1, b"k", &value)]);
    let nested = (0..31).fold(text.clone(), in_map);
    // Each map comes in two copies, which protobuf merges.
    let merged = (0..31).fold(text, |value, n| [in_map(value, n), field(6, &[])].concat());
    for (id, value) in [(1, nested), (2, merged)] {
        let body = request(&tiny(1, id, &pair(ATTRIBUTE, b"k", &value)));
        assert_eq!(watched.send("nested maps", &body).await, 0);
    }

    let value = r#"{"kvlistValue":{"values":[{"key":"k","value":"#.repeat(31)
        + &format!(r#"{{"stringValue":"{}secret\ud800"}}"#, "a".repeat(LARGE))
        + &"}]}}".repeat(31);
    let span = format!(
        r#"{{"traceId":"{}","spanId":"{:016x}","attributes":[{{"key":"k","value":{value}}}]}}"#,
        trace_id(1),
        3
    );
    let json = format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{span}]}}]}}]}}"#);
    assert_eq!(watched.post(JSON, json.as_bytes()).await.status(), 200);
    watched.check("nested maps as JSON").await;

    let sql =
        "SELECT count(), length(attributes['k']) FROM spans WHERE name = '' GROUP BY attributes";
    let len = LARGE + "\"secret\u{fffd}\"".len() + 31 * r#"{"k":}"#.len();
    assert_eq!(watched.server.sql(sql).await, format!("3\t{len}"));
}

#[tokio::test]
async fn a_span_with_a_million_small_parts_is_stored() {
    let watched = Watched::start(Setup::shared().await).await;
    let empty = |number, bytes: usize| field(number, &[]).repeat(bytes / 2);
    let usage = format!(r#"{{"input":7,"rest":[{}0]}}"#, "[0],".repeat(LARGE / 4));
    let usage = field(1, &[usage.as_bytes()]);
    let cases = [
        ("attributes", empty(ATTRIBUTE, LARGE)),
        (
            "an event's attributes",
            field(EVENT, &[&empty(3, LARGE / 2)]),
        ),
        ("events", empty(EVENT, LARGE / 4)),
        ("links", empty(LINK, LARGE / 4)),
        (
            "elements",
            pair(ATTRIBUTE, b"k", &field(5, &[&empty(1, LARGE / 4)])),
        ),
        (
            "usage as JSON",
            pair(ATTRIBUTE, b"langfuse.observation.usage_details", &usage),
        ),
    ];
    for (id, (case, fields)) in (1..).zip(&cases) {
        assert_eq!(watched.send(case, &request(&tiny(1, id, fields))).await, 0);
    }
    assert_eq!(watched.count().await, cases.len());
    let elements = request(&tiny(2, 1, &cases[4].1));
    let (mut grpc, elements) = (
        watched.server.grpc().await,
        Export::decode(&elements[..]).unwrap(),
    );
    assert_eq!(
        grpc.export(elements)
            .await
            .unwrap()
            .into_inner()
            .partial_success,
        None
    );
    watched.check("elements by gRPC").await;
    let tokens = watched
        .server
        .sql("SELECT sum(input_tokens) FROM span_rows");
    assert_eq!(tokens.await, "7");
}

#[tokio::test]
async fn a_request_of_very_many_spans_is_stored_in_pieces() {
    let watched = Watched::start(Setup::shared().await).await;
    let escaped = field(EVENT, &[&pair(3, b"k", &array_of(&string(1, 20_000)))]);
    let keys = |span: usize| (0..1000).flat_map(move |n| field(ATTRIBUTE, &[&key(span << 10 | n)]));
    let as_request = |(spans, count): (Vec<u8>, _)| (request(&spans), count);
    let (scopes, in_scopes) = many(|n| field(2, &[&field(1, &[&key(n)]), &tiny(1, n, &[])]));
    let large_resource = field(1, &[&pair(1, b"k", &string(b'a', LARGE / 4))]);
    let sharing = Vec::from_iter((1..=10_000).flat_map(|n| field(2, &[&tiny(2, n, &[])])));
    let own_resource = |n| {
        field(
            1,
            &[
                &field(1, &[&field(1, &[&key(n)])]),
                &field(2, &[&tiny(3, n, &[])]),
            ],
        )
    };
    let mut expected = 0;
    for (case, (body, count)) in [
        ("traces", as_request(many(|n| tiny(100 + n, 1, &[])))),
        ("scopes", (field(1, &[&scopes]), in_scopes)),
        (
            "one large resource",
            (field(1, &[&large_resource, &sharing]), 10_000),
        ),
        ("resources", many(own_resource)),
        ("escaped text", as_request(many(|n| tiny(4, n, &escaped)))),
        (
            "keys",
            as_request(many(|n| tiny(5, n, &Vec::from_iter(keys(n))))),
        ),
    ] {
        assert_eq!(watched.send(case, &body).await, 0);
        expected += count;
        assert_eq!(watched.count().await, expected, "{case}");
    }
}

#[tokio::test]
async fn the_later_copy_in_a_request_wins_across_pieces() {
    let watched = Watched::start(Setup::shared().await).await;
    let named = |name: &[u8]| tiny(1, 1, &field(NAME, &[name]));
    let between = Vec::from_iter((1..=20_000).flat_map(|n| tiny(2, n, &[])));
    let body = request(&[named(b"first"), between, named(b"last")].concat());
    watched.send("copies", &body).await;
    assert_eq!(watched.server.spans(1).await[0].name, "last");
}

#[tokio::test]
async fn what_cannot_be_bounded_is_refused_with_its_limit() {
    let watched = Watched::start(Setup::shared().await.set("mask_attributes", "a")).await;
    let (keys, _) = many(|n| field(ATTRIBUTE, &[&key(n)]));
    let escaped = field(EVENT, &[&pair(3, b"k", &array_of(&string(1, LARGE)))]);
    for (id, (case, fields)) in (1..).zip([("keys", keys), ("escaped text", escaped)]) {
        let body = request(&[tiny(1, id, &fields), tiny(2, id, &[])].concat());
        assert_eq!(watched.send(case, &body).await, 1);
    }
    let resource = field(1, &[&pair(1, b"k", &string(1, LARGE))]);
    let body = [
        field(1, &[&resource, &field(2, &[&tiny(1, 3, &[])])]),
        request(&tiny(2, 3, &[])),
    ];
    assert_eq!(watched.send("a resource", &body.concat()).await, 1);
    assert_eq!(watched.server.spans(2).await.len(), 3);

    let masked = field(ATTRIBUTE, &[&field(1, &[b"a"])]).repeat(LARGE / 5);
    let repaired = field(NAME, &[&vec![0xff; LARGE]]);
    for (case, fields) in [("masks", masked), ("bad bytes", repaired)] {
        let reply = watched.post(PROTOBUF, &request(&tiny(1, 4, &fields))).await;
        assert_eq!(reply.status(), 413, "{case}");
        assert!(reply.text().await.unwrap().contains("larger than 3.0 MiB"));
        watched.check(case).await;
    }
    assert_eq!(watched.count().await, 3);
}
