//! The steps that every span goes through, each on its own.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod common;

use std::time::Duration;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use spanhouse::internal::{Entry, Journal, Request, Traces, encode, json_to_protobuf};

use common::harness::otlp::START;
use common::send::Transport;
use common::workload::{Kind, Workload};

/// About one batch.
const SPANS: u64 = 128 * 512;

fn bodies(transport: Transport) -> Vec<Bytes> {
    let workload = Workload::new(Kind::Services, 1, SPANS, Duration::from_secs(1), START);
    workload.map(|export| transport.body(&export)).collect()
}

fn hot_path(criterion: &mut Criterion) {
    let (protobuf, json) = (bodies(Transport::Protobuf), bodies(Transport::Json));
    let mut group = criterion.benchmark_group("spans");
    group
        .throughput(Throughput::Elements(SPANS))
        .sample_size(20);
    group.bench_function("check protobuf", |bench| {
        bench.iter(|| {
            protobuf
                .iter()
                .map(|body| Request::check::<Traces>(body.clone()).unwrap().items)
                .sum::<u64>()
        });
    });
    group.bench_function("JSON to protobuf", |bench| {
        bench.iter(|| {
            json.iter()
                .map(|body| json_to_protobuf::<Traces>(body).unwrap().len())
                .sum::<usize>()
        });
    });
    let entries = Vec::from_iter(protobuf.iter().map(|otlp| Entry::otlp(1, otlp.clone())));
    group.bench_function("encode columns", |bench| {
        bench.iter(|| encode(entries.clone(), "token".into(), 1 << 30, true).unwrap())
    });

    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    group.bench_function("journal, eight requests a sync", |bench| {
        let open = || {
            let dir = common::harness::scratch_dir();
            (Journal::open(dir.path(), 1 << 30).unwrap().0, dir)
        };
        let append = |(journal, _): &mut (Journal, _)| {
            for bodies in protobuf.chunks(8) {
                let appends = bodies.iter().map(|body| journal.append(vec![body.clone()]));
                runtime
                    .block_on(futures_util::future::try_join_all(appends))
                    .unwrap();
            }
        };
        bench.iter_batched_ref(open, append, criterion::BatchSize::PerIteration);
    });
    group.finish();
}

criterion_group!(benches, hot_path);
criterion_main!(benches);
