//! OTLP requests, from the sender's bytes to ClickHouse's columns and back to JSON.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::clickhouse::Insert;
use crate::ingest::{Entry, Piece};
use crate::signals::{logs, metrics, spans};
use crate::wire::logs::Logs;
use crate::wire::metrics::Metrics;
use crate::wire::{Protocol, Request, Traces, groups, json_to_protobuf, protobuf_to_json};

/// The bytes are tried as a request of each signal.
pub fn protobuf(bytes: &[u8]) {
    protobuf_of::<Traces>(bytes);
    protobuf_of::<Logs>(bytes);
    protobuf_of::<Metrics>(bytes);
}

pub fn json(bytes: &[u8]) {
    json_of::<Traces>(bytes);
    json_of::<Logs>(bytes);
    json_of::<Metrics>(bytes);
}

trait Stored: Protocol {
    /// Not for a log record, whose key has a hash of its request's bytes, nor for a data point,
    /// whose NaN may have bits that JSON cannot hold.
    const IS_ALIKE_FROM_JSON: bool = false;

    /// The number of rows, and the bytes of the inserts.
    fn columns(entries: Vec<Entry>, piece_bytes: usize) -> (u64, Vec<u8>);
}

impl Stored for Traces {
    const IS_ALIKE_FROM_JSON: bool = true;

    fn columns(entries: Vec<Entry>, piece_bytes: usize) -> (u64, Vec<u8>) {
        let first = spans::block::encode(entries, "token".into(), piece_bytes, true);
        all_pieces(first, |rows| {
            let spans = rows.spans.map(spans::SpanBlock::whole);
            rows.inserts.into_iter().chain(spans).collect()
        })
    }
}

impl Stored for Logs {
    fn columns(entries: Vec<Entry>, piece_bytes: usize) -> (u64, Vec<u8>) {
        let first = logs::block::encode(entries, "token".into(), piece_bytes);
        all_pieces(first, |rows| rows.inserts)
    }
}

impl Stored for Metrics {
    fn columns(entries: Vec<Entry>, piece_bytes: usize) -> (u64, Vec<u8>) {
        let first = metrics::block::encode(entries, "token".into(), piece_bytes);
        all_pieces(first, Vec::from_iter)
    }
}

fn protobuf_of<P: Stored>(bytes: &[u8]) {
    if let Ok(request) = Request::check::<P>(Bytes::copy_from_slice(bytes)) {
        accepted::<P>(request);
    }
}

fn json_of<P: Stored>(bytes: &[u8]) {
    if let Ok(rewritten) = json_to_protobuf::<P>(bytes) {
        let request = Request::check::<P>(rewritten.into());
        accepted::<P>(request.expect("the JSON reader writes sound protobuf"));
    }
}

/// By now the request is acknowledged, so nothing may fail on it.
fn accepted<P: Stored>(request: Request) {
    let again = Request::check::<P>(request.bytes.clone()).expect("a checked request is sound");
    assert_eq!(
        again.findings.message::<P>(),
        "",
        "nothing is left to repair"
    );
    assert_eq!(again.bytes, request.bytes);
    assert_eq!(
        (again.items, &again.trace_ids),
        (request.items, &request.trace_ids)
    );
    let items: u64 = groups::items(&request.bytes).map(P::count).sum();
    assert_eq!(items, request.items);

    let columns = |otlp: &Bytes, piece_bytes| {
        let entry = Entry::otlp(1_800_000_000_000_000, otlp.clone());
        P::columns(vec![entry], piece_bytes)
    };
    let (rows, stored) = columns(&request.bytes, 1 << 30);
    assert!(rows <= request.items && (rows == 0) == (request.items == 0));
    assert_eq!(
        columns(&request.bytes, 1).0,
        request.items,
        "a piece for each item"
    );

    let json = protobuf_to_json::<P>(&request.bytes);
    let mut other_reader = serde_json::Deserializer::from_slice(&json);
    other_reader.disable_recursion_limit();
    IgnoredAny::deserialize(&mut other_reader).expect("the JSON writer writes JSON");
    let back = json_to_protobuf::<P>(&json).expect("an export can be imported");
    let back = Request::check::<P>(back.into()).expect("an export can be imported");
    assert_eq!(back.trace_ids, request.trace_ids);
    let (rows_back, stored_back) = columns(&back.bytes, 1 << 30);
    assert_eq!(rows_back, rows);
    if P::IS_ALIKE_FROM_JSON {
        assert_eq!(stored_back, stored, "JSON and protobuf are stored alike");
    }
}

fn all_pieces<Rows>(
    first: anyhow::Result<Piece<Rows>>,
    inserts: fn(Rows) -> Vec<Insert>,
) -> (u64, Vec<u8>) {
    let (mut next, mut rows, mut bytes) = (first.ok(), 0, Vec::new());
    while let Some(piece) = next {
        rows += piece.items;
        let data = inserts(piece.rows)
            .into_iter()
            .flat_map(|insert| insert.data);
        bytes.extend(data.flatten());
        next = piece.next.map(|encode| encode());
    }
    (rows, bytes)
}
