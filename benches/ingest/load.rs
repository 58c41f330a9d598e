//! Requests that are ready to send, of spans, log records or data points.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use crate::common::conversations::Conversations;
use crate::common::harness::metrics::Data;
use crate::common::harness::otlp::{Any, Export, Span};
use crate::common::logs::logs_of;
use crate::common::metrics::metrics_of;
use crate::common::send::Transport;
use crate::common::workload::{Kind, Workload};

/// The spans' clock runs as if this many were made a second, so that batches overlap in time as
/// they do in live traffic. That is the dearest case for merges.
const SPANS_A_SECOND: u64 = 100_000;
const PHRASE_WORDS: usize = 7;

#[derive(Clone)]
pub struct Load {
    pub kind: Kind,
    pub transport: Transport,
    pub bodies: Vec<Bytes>,
    pub items: u64,
    /// The sum of the spans' ids, of the records' nanoseconds, or of the points' seconds.
    pub checksum: u64,
    /// A trace of each request.
    pub trace_ids: Vec<String>,
    /// Words that a tool gave, and so that one conversation has.
    pub phrases: Vec<String>,
}

impl Load {
    fn empty(kind: Kind, transport: Transport) -> Self {
        Self {
            kind,
            transport,
            bodies: Vec::new(),
            items: 0,
            checksum: 0,
            trace_ids: Vec::new(),
            phrases: Vec::new(),
        }
    }

    fn count(&mut self, checksum: u64) {
        self.items += 1;
        self.checksum = self.checksum.wrapping_add(checksum);
    }

    pub fn spans(kind: Kind, transport: Transport, seed: u64, spans: u64, end_nanos: u64) -> Self {
        let mut load = Self::empty(kind, transport);
        let period = period_of(spans);
        let exports: Box<dyn Iterator<Item = Export>> = match kind {
            Kind::Conversations | Kind::Images => {
                Box::new(Conversations::new(kind, seed, spans, period, end_nanos))
            }
            _ => Box::new(Workload::new(kind, seed, spans, period, end_nanos)),
        };
        for export in exports {
            let spans = &export.resource_spans[0].scope_spans[0].spans;
            for span in spans {
                load.count(u64::from_le_bytes(span.span_id[..].try_into().unwrap()));
            }
            load.trace_ids.push(hex::encode(&spans[0].trace_id));
            if kind == Kind::Conversations {
                load.phrases.extend(spans.iter().find_map(phrase_of));
            }
            load.bodies.push(transport.body(&export));
        }
        load
    }

    /// Of the traces that the services' spans have with the same arguments.
    pub fn logs(seed: u64, records: u64, end_nanos: u64) -> Self {
        let mut load = Self::empty(Kind::Services, Transport::Protobuf);
        let spans = Workload::new(load.kind, seed, records, period_of(records), end_nanos);
        for export in logs_of(spans, seed) {
            let scopes = &export.resource_logs[0].scope_logs;
            let mut records = scopes.iter().flat_map(|scope| &scope.log_records);
            for record in records.clone() {
                load.count(record.time_unix_nano);
            }
            let traced = records.find(|record| !record.trace_id.is_empty());
            load.trace_ids.push(hex::encode(&traced.unwrap().trace_id));
            load.bodies.push(export.encode_to_vec().into());
        }
        load
    }

    pub fn metrics(seed: u64, points: u64, end_nanos: u64) -> Self {
        let mut load = Self::empty(Kind::Services, Transport::Protobuf);
        for export in metrics_of(seed, points, end_nanos) {
            let scopes = &export.resource_metrics[0].scope_metrics;
            for metric in scopes.iter().flat_map(|scope| &scope.metrics) {
                for time in times_of(metric.data.as_ref().unwrap()) {
                    load.count(time / 1_000_000_000);
                }
            }
            load.bodies.push(export.encode_to_vec().into());
        }
        load
    }

    pub fn then(mut self, later: Self) -> Self {
        self.bodies.extend(later.bodies);
        self.items += later.items;
        self.checksum = self.checksum.wrapping_add(later.checksum);
        self.trace_ids.extend(later.trace_ids);
        self
    }

    pub fn bytes_per_item(&self) -> f64 {
        self.bodies.iter().map(Bytes::len).sum::<usize>() as f64 / self.items as f64
    }
}

fn phrase_of(span: &Span) -> Option<String> {
    let mut attributes = span.attributes.iter();
    let result = attributes.find(|it| it.key == "gen_ai.tool.call.result")?;
    let Some(Any::StringValue(text)) = &result.value.as_ref()?.value else {
        return None;
    };
    let words = Vec::from_iter(text.split(' '));
    let is_plain = |word: &&str| word.chars().all(|it| it.is_ascii_alphabetic());
    let mut phrases = words.windows(PHRASE_WORDS);
    Some(phrases.find(|it| it.iter().all(is_plain))?.join(" "))
}

pub fn period_of(spans: u64) -> Duration {
    Duration::from_micros(spans * 1_000_000 / SPANS_A_SECOND)
}

fn times_of(data: &Data) -> Vec<u64> {
    macro_rules! times {
        ($data:ident) => {
            Vec::from_iter($data.data_points.iter().map(|point| point.time_unix_nano))
        };
    }
    match data {
        Data::Gauge(data) => times!(data),
        Data::Sum(data) => times!(data),
        Data::Histogram(data) => times!(data),
        Data::ExponentialHistogram(data) => times!(data),
        Data::Summary(data) => times!(data),
    }
}
