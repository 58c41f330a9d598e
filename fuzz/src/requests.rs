//! OTLP requests, from the sender's bytes to ClickHouse's columns and back to JSON.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::ingest::Entry;
use crate::signals::spans::block;
use crate::wire::schema::{request, resource_spans, scope_spans};
use crate::wire::{Fields, Request, Traces, json_to_protobuf, protobuf_to_json};

pub fn protobuf(bytes: &[u8]) {
    if let Ok(request) = Request::check::<Traces>(Bytes::copy_from_slice(bytes)) {
        accepted(request);
    }
}

pub fn json(bytes: &[u8]) {
    if let Ok(rewritten) = json_to_protobuf::<Traces>(bytes) {
        let request = Request::check::<Traces>(rewritten.into());
        accepted(request.expect("the JSON reader writes sound protobuf"));
    }
}

/// By now the request is acknowledged, so nothing may fail on it.
fn accepted(request: Request) {
    let again = Request::check::<Traces>(request.bytes.clone()).expect("a checked request is sound");
    assert_eq!(again.findings.message::<Traces>(), "", "nothing is left to repair");
    assert_eq!(again.bytes, request.bytes);
    assert_eq!(
        (again.items, &again.trace_ids),
        (request.items, &request.trace_ids)
    );

    let resources = Fields(&request.bytes).each(request::RESOURCE_SPANS);
    let scopes = resources.flat_map(|it| Fields(it).each(resource_spans::SCOPE_SPANS));
    let spans = scopes.flat_map(|it| Fields(it).each(scope_spans::SPANS));
    assert_eq!(spans.count() as u64, request.items);

    let (rows, stored) = columns(request.bytes.clone(), 1 << 30);
    assert!(rows <= request.items && (rows == 0) == (request.items == 0));

    assert_eq!(columns(request.bytes.clone(), 1).0, request.items, "a piece for each span");

    let json = protobuf_to_json::<Traces>(&request.bytes);
    let mut other_reader = serde_json::Deserializer::from_slice(&json);
    other_reader.disable_recursion_limit();
    IgnoredAny::deserialize(&mut other_reader).expect("the JSON writer writes JSON");
    let back = json_to_protobuf::<Traces>(&json).expect("an export can be imported");
    let back = Request::check::<Traces>(back.into()).expect("an export can be imported");
    assert_eq!(back.trace_ids, request.trace_ids);
    let (rows_back, stored_back) = columns(back.bytes, 1 << 30);
    assert_eq!(rows_back, rows);
    assert_eq!(stored_back, stored, "JSON and protobuf are stored alike");
}

/// The number of rows, and the bytes of the inserts.
fn columns(otlp: Bytes, piece_bytes: usize) -> (u64, Vec<u8>) {
    let entry = Entry::otlp(1_800_000_000_000_000, otlp);
    let mut next = block::encode(vec![entry], "token".into(), piece_bytes).ok();
    let (mut rows, mut bytes) = (0, Vec::new());
    while let Some(piece) = next {
        rows += piece.items;
        let data = piece.rows.inserts.into_iter().flat_map(|insert| insert.data);
        bytes.extend(data.flatten());
        next = piece.next.map(|encode| encode());
    }
    (rows, bytes)
}
