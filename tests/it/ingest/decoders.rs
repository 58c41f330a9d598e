//! Our readers against `opentelemetry-proto`'s, on whatever that accepts.

use prost::Message;
use spanhouse::internal::{Entry, Request, Traces, encode, json_to_protobuf, protobuf_to_json};

use super::arbitrary::{content, exports};
use crate::harness::otlp::{Export, Span};

fn ours(protobuf: Vec<u8>) -> Option<Vec<String>> {
    let otlp = Request::check::<Traces>(protobuf.into()).ok()?.bytes;
    let checked = Export::decode(otlp.clone()).expect("a checked request is valid protobuf");
    // Whatever is acknowledged must get through the writer.
    encode(vec![Entry::otlp(1, otlp)], "token".into(), 1 << 30, true).unwrap();
    Some(content(checked.resource_spans))
}

fn theirs(mut export: Export) -> Option<Vec<String>> {
    let is_set = |id: &[u8]| id.iter().any(|byte| *byte != 0);
    let is_valid = |span: &Span| {
        (span.trace_id.len(), span.span_id.len()) == (16, 8)
            && is_set(&span.trace_id)
            && is_set(&span.span_id)
            && (span.parent_span_id.len() == 8 || !is_set(&span.parent_span_id))
    };
    for scope in export
        .resource_spans
        .iter_mut()
        .flat_map(|resource| &mut resource.scope_spans)
    {
        scope.spans.retain(is_valid);
    }
    Some(content(export.resource_spans))
}

#[test]
fn protobuf_agrees_also_when_bytes_are_changed() {
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for export in exports(60, false) {
        let sound = export.encode_to_vec();
        assert_eq!(ours(sound.clone()), theirs(export));
        for _ in 0..60 {
            let (mut bytes, at) = (sound.clone(), rng.usize(..sound.len()));
            // Often the tag of a message, which makes repeats and merges.
            bytes[at] = if rng.bool() {
                rng.u8(..)
            } else {
                rng.u8(1..16) << 3 | 2
            };
            let read = ours(bytes.clone());
            if let Ok(export) = Export::decode(&bytes[..]) {
                assert_eq!(read, theirs(export), "byte {at} of {}", hex::encode(&bytes));
                accepted += 1;
            }
        }
    }
    assert!(
        accepted > 500,
        "only {accepted} changed requests were valid"
    );
}

#[test]
fn json_agrees_and_changed_bytes_never_panic() {
    let mut rng = fastrand::Rng::with_seed(7);
    for export in exports(60, true) {
        let json = serde_json::to_vec_pretty(&export).unwrap();
        let read = ours(json_to_protobuf::<Traces>(&json).unwrap());
        assert_eq!(read, theirs(serde_json::from_slice(&json).unwrap()));
        let compact = serde_json::to_vec(&export).unwrap();
        for _ in 0..20 {
            let (mut bytes, at) = (compact.clone(), rng.usize(..compact.len()));
            bytes[at] = *rng.choice(b"\"\\{}[],:u0-e\xff").unwrap();
            bytes.truncate(if rng.bool() { at + 1 } else { bytes.len() });
            json_to_protobuf::<Traces>(&bytes).map(ours).ok();
        }
    }
}

#[test]
fn the_json_that_we_write_reads_back_the_same() {
    for export in exports(60, false) {
        let json = protobuf_to_json::<Traces>(&export.encode_to_vec());
        serde_json::from_slice::<serde_json::Value>(&json).unwrap();
        assert_eq!(
            ours(json_to_protobuf::<Traces>(&json).unwrap()),
            theirs(export)
        );
    }
}
