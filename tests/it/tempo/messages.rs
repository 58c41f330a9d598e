//! Tempo's answers, with the members that its messages have. Any other fails, as it does in Grafana.

use std::collections::BTreeMap;

use serde::Deserialize;

macro_rules! messages {
    ($($name:ident { $($(#[$note:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Deserialize, Default, Debug, PartialEq)]
        #[serde(deny_unknown_fields, rename_all = "camelCase", default)]
        pub struct $name { $($(#[$note])* pub $field: $type),* }
    )*};
}

messages! {
    SearchResponse { traces: Vec<FoundTrace>, metrics: Nothing }
    Nothing {}
    FoundTrace {
        #[serde(rename = "traceID")]
        trace_id: String,
        root_service_name: String,
        root_trace_name: String,
        start_time_unix_nano: String,
        duration_ms: u32,
        span_set: Option<SpanSet>,
        span_sets: Vec<SpanSet>,
        service_stats: BTreeMap<String, ServiceStats>,
    }
    ServiceStats { span_count: u32, error_count: u32 }
    SpanSet { spans: Vec<FoundSpan>, matched: u32, attributes: Vec<KeyValue> }
    FoundSpan {
        #[serde(rename = "spanID")]
        span_id: String,
        name: String,
        start_time_unix_nano: String,
        duration_nanos: String,
        attributes: Vec<KeyValue>,
    }
    RangeResponse { series: Vec<TimeSeries>, metrics: Nothing }
    TimeSeries { labels: Vec<KeyValue>, samples: Vec<Sample>, exemplars: Vec<Exemplar> }
    Sample { timestamp_ms: String, value: f64 }
    Exemplar { labels: Vec<KeyValue>, value: f64, timestamp_ms: String }
    InstantResponse { series: Vec<InstantSeries>, metrics: Nothing }
    InstantSeries { labels: Vec<KeyValue>, value: f64 }
}

#[derive(Deserialize, Debug, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct KeyValue {
    key: String,
    value: AnyValue,
}

#[derive(Deserialize, Debug, PartialEq)]
enum AnyValue {
    #[serde(rename = "stringValue")]
    Text(String),
    #[serde(rename = "intValue")]
    Int(String),
    #[serde(rename = "doubleValue")]
    Double(f64),
    #[serde(rename = "boolValue")]
    Bool(bool),
}

/// With strings in quotes, and doubles with a point.
pub fn pairs(list: &[KeyValue]) -> String {
    let pairs = list.iter().map(|KeyValue { key, value }| match value {
        AnyValue::Text(text) => format!("{key}='{text}'"),
        AnyValue::Int(digits) => format!("{key}={}", digits.parse::<i64>().unwrap()),
        AnyValue::Double(number) => format!("{key}={number:?}"),
        AnyValue::Bool(flag) => format!("{key}={flag}"),
    });
    Vec::from_iter(pairs).join(" ")
}
