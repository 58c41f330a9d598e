//! Our readers of metrics against `opentelemetry-proto`'s, on whatever that accepts.

use prost::Message;
use prost::encoding::{bytes, double, fixed64, uint64};
use spanhouse::internal::{
    Entry, Metrics, Request, encode_metrics, json_to_protobuf, protobuf_to_json,
};

use super::arbitrary::{assert_same, content, exports};
use crate::harness::metrics::{Data, MetricExport};

fn stored(otlp: &::bytes::Bytes, piece_bytes: usize) -> u64 {
    let entries = vec![Entry::otlp(1, otlp.clone())];
    let first = encode_metrics(entries, "token".into(), piece_bytes).unwrap();
    let (mut items, mut next) = (first.items, first.next);
    while let Some(piece) = next.map(|encode| encode()) {
        (items, next) = (items + piece.items, piece.next);
    }
    items
}

fn ours(protobuf: Vec<u8>) -> Option<Vec<String>> {
    let request = Request::check::<Metrics>(protobuf.into()).ok()?;
    // Whatever is acknowledged must get through the writer, here in a piece for each point.
    assert_eq!(stored(&request.bytes, 1), request.items);
    let lines = match MetricExport::decode(request.bytes) {
        // We ignore the bits of a number beyond the 64th, and the crate refuses them.
        Err(error) if error.to_string().contains("invalid varint") => return None,
        checked => content([checked.expect("a checked request is valid protobuf")]),
    };
    assert_eq!(request.items, lines.len() as u64);
    Some(lines)
}

#[test]
fn protobuf_agrees_also_when_bytes_are_changed() {
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for export in exports(40, false) {
        let sound = export.encode_to_vec();
        assert_same(&ours(sound.clone()).unwrap(), &content([export]));
        for _ in 0..40 {
            let (mut bytes, at) = (sound.clone(), rng.usize(..sound.len()));
            // Often a tag, which makes repeats, merges and numbers that are not packed.
            bytes[at] = match rng.bool() {
                true => rng.u8(..),
                false => rng.u8(1..16) << 3 | rng.u8(0..3),
            };
            let read = ours(bytes.clone());
            if let Ok(export) = MetricExport::decode(&bytes[..]) {
                assert_same(&read.expect("the crate reads it"), &content([export]));
                accepted += 1;
            }
        }
    }
    assert!(
        accepted > 300,
        "only {accepted} changed requests were valid"
    );
}

#[test]
fn the_json_that_we_write_reads_back_the_same_and_changed_bytes_never_panic() {
    let mut rng = fastrand::Rng::with_seed(7);
    for export in exports(40, false) {
        let json = protobuf_to_json::<Metrics>(&export.encode_to_vec());
        serde_json::from_slice::<serde_json::Value>(&json).unwrap();
        let read = ours(json_to_protobuf::<Metrics>(&json).unwrap());
        assert_same(&read.unwrap(), &content([export]));
        for _ in 0..10 {
            let (mut bytes, at) = (json.clone(), rng.usize(..json.len()));
            bytes[at] = *rng.choice(b"\"\\{}[],:u0-e\xff").unwrap();
            json_to_protobuf::<Metrics>(&bytes).map(ours).ok();
        }
    }
}

#[test]
fn the_json_that_the_crate_writes_is_read() {
    for export in exports(40, true) {
        let json = serde_json::to_vec_pretty(&export).unwrap();
        let read = ours(json_to_protobuf::<Metrics>(&json).unwrap());
        assert_same(&read.unwrap(), &content([export]));
    }
}

fn within(numbers: &[u32], inner: Vec<u8>) -> Vec<u8> {
    numbers.iter().rev().fold(inner, |inner, number| {
        let mut outer = Vec::new();
        bytes::encode(*number, &inner, &mut outer);
        outer
    })
}

#[test]
fn numbers_may_be_packed_or_not_or_both() {
    let (mut explicit, mut buckets) = (Vec::new(), Vec::new());
    fixed64::encode(6, &1, &mut explicit);
    double::encode_repeated(7, &[0.5, 2.0], &mut explicit);
    fixed64::encode_packed(6, &[2, u64::MAX], &mut explicit);
    uint64::encode_packed(2, &[300], &mut buckets);
    uint64::encode_repeated(2, &[0, 7], &mut buckets);
    uint64::encode_packed(2, &[1], &mut buckets);
    let metrics = [
        within(&[2, 9, 1], explicit),
        within(&[2, 10, 1, 8], buckets),
    ];
    let request = within(&[1, 2], metrics.concat());

    let checked = Request::check::<Metrics>(request.into()).unwrap().bytes;
    let mut export = MetricExport::decode(checked.clone()).unwrap();
    let metrics = export
        .resource_metrics
        .remove(0)
        .scope_metrics
        .remove(0)
        .metrics;
    let [
        Some(Data::Histogram(explicit)),
        Some(Data::ExponentialHistogram(exponential)),
    ] = [&metrics[0].data, &metrics[1].data]
    else {
        panic!("{metrics:?}");
    };
    assert_eq!(explicit.data_points[0].bucket_counts, [1, 2, u64::MAX]);
    let positive = exponential.data_points[0].positive.as_ref();
    assert_eq!(positive.unwrap().bucket_counts, [300, 0, 7, 1]);
    // This reads only the packed form.
    let json = String::from_utf8(protobuf_to_json::<Metrics>(&checked)).unwrap();
    assert!(json.contains(r#""explicitBounds":[0.5,2]"#), "{json}");
    assert!(
        json.contains(r#""bucketCounts":["300","0","7","1"]"#),
        "{json}"
    );

    let cut_short = within(&[1, 2, 2, 9, 1, 6], vec![1, 2, 3]);
    assert!(Request::check::<Metrics>(cut_short.into()).is_err());
}
