//! Tells what a body or a record is, when it may not be OTLP with traces.

use memchr::memmem;

use super::fields::{Fields, Value};
use super::json_value::{Json, JsonType};

/// An object is known by its first members.
const MEMBERS_READ: usize = 32;
const ZIPKIN_KEYS: &str =
    "traceId id parentId name kind timestamp duration debug shared tags annotations";
/// Every span of Python's console exporter has it once, so it also marks one that is damaged.
const CONSOLE_MARK: &[u8] = b"\"SpanKind.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// OTLP with traces.
    Otlp,
    /// OTLP under `batches`, or wrapped in `trace`.
    Tempo,
    /// OTLP wrapped in `result`.
    JaegerV3,
    Jaeger,
    GrafanaFrames,
    Zipkin,
    ZipkinV1,
    PythonConsole,
    /// Our API's readable form of a trace.
    Flat,
    SearchResults,
    Logs,
    Metrics,
    JsonAsProtobuf,
}

impl Shape {
    /// What to tell someone who gave this in place of OTLP.
    pub fn advice(self) -> String {
        let importable = |name: &str| {
            format!("this looks like {name}, not OTLP: `spanhouse import FILE` reads it")
        };
        match self {
            Self::Otlp => "these are traces: send them to /v1/traces".into(),
            Self::Tempo => importable("Tempo's or Grafana's JSON"),
            Self::JaegerV3 | Self::Jaeger => importable("Jaeger's JSON"),
            Self::GrafanaFrames => importable("Grafana's data frames"),
            Self::Zipkin => importable("Zipkin's JSON"),
            Self::PythonConsole => importable("the Python SDK's console output"),
            Self::Flat => importable("spanhouse's own JSON of a trace"),
            Self::ZipkinV1 => "this looks like Zipkin's JSON v1, which spanhouse does not read: \
                Zipkin gives v2 at /api/v2/trace/ID, and `spanhouse import FILE` reads that"
                .into(),
            Self::SearchResults => "this looks like the results of a search, which lack the \
                spans: get each trace by its id"
                .into(),
            Self::Logs => "these are logs: send them to /v1/logs".into(),
            Self::Metrics => "these are metrics: send them to /v1/metrics".into(),
            Self::JsonAsProtobuf => "this looks like JSON, not protobuf: send it over HTTP with \
                Content-Type: application/json"
                .into(),
        }
    }

    /// Goes by the first object, also within lists. The text may be cut short or damaged.
    pub fn of_json(text: &[u8]) -> Option<Self> {
        let mut json = Json::unchecked(text);
        for _list_of_lists in 0..2 {
            json = json.items().next().unwrap_or(json);
        }
        let is_console = || memmem::find(text, CONSOLE_MARK).map(|_| Self::PythonConsole);
        Self::of_object(json).or_else(is_console)
    }

    fn of_object(object: Json) -> Option<Self> {
        let mut keys = Vec::new();
        for (key, value) in object.members().take(MEMBERS_READ) {
            if let Some(shape) = Self::of_member(&key, value) {
                return Some(shape);
            }
            keys.push(key);
        }
        let has = |wanted: &str| {
            wanted
                .split(' ')
                .all(|one| keys.iter().any(|key| key == one))
        };
        // Other tools' exports have these two keys as well, and would lose most of each span.
        let is_zipkin = has("traceId id")
            && (has("localEndpoint")
                || has("remoteEndpoint")
                || (keys.iter()).all(|key| ZIPKIN_KEYS.split(' ').any(|known| known == key)));
        let shapes = [
            (has("traceID spans"), Self::Jaeger),
            (has("data errors total"), Self::Jaeger),
            (has("schema data"), Self::GrafanaFrames),
            (is_zipkin, Self::Zipkin),
            (has("context kind start_time"), Self::PythonConsole),
        ];
        shapes.into_iter().find(|(is, _)| *is).map(|found| found.1)
    }

    /// The shape that one member proves.
    fn of_member(key: &str, value: Json) -> Option<Self> {
        let is_list = value.json_type() == JsonType::List;
        let wraps_otlp = || {
            let is_otlp = |key: &str| matches!(key, "resourceSpans" | "resource_spans" | "batches");
            value.members().any(|(key, _)| is_otlp(&key))
        };
        Some(match key {
            "resourceSpans" | "resource_spans" => Self::Otlp,
            "resourceLogs" | "resource_logs" => Self::Logs,
            "resourceMetrics" | "resource_metrics" => Self::Metrics,
            "batches" if is_list => Self::Tempo,
            "trace" if wraps_otlp() => Self::Tempo,
            "result" if wraps_otlp() => Self::JaegerV3,
            "data" if first_has(value, "traceID") || first_has(value, "processes") => Self::Jaeger,
            "spans" if first_has(value, "startTimeUnixNano") && first_has(value, "service") => {
                Self::Flat
            }
            "binaryAnnotations" => Self::ZipkinV1,
            "annotations" if first_has(value, "endpoint") => Self::ZipkinV1,
            "traces" if first_has(value, "traceID") || first_has(value, "traceId") => {
                Self::SearchResults
            }
            "fields" if first_has(value, "values") => Self::GrafanaFrames,
            "series" | "frames" if first_has(value, "fields") || first_has(value, "schema") => {
                Self::GrafanaFrames
            }
            "results" if has_frames(value) => Self::GrafanaFrames,
            "response" if has_frames(value.member("results")) => Self::GrafanaFrames,
            _ => return None,
        })
    }

    /// For a body that was declared as protobuf.
    pub(super) fn of_text_as_protobuf(bytes: &[u8], wanted: Self) -> Option<Self> {
        let is_text = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
        let start = Json::unchecked(bytes).json_type();
        if !matches!(start, JsonType::Object | JsonType::List) || !bytes.iter().all(is_text) {
            return None;
        }
        let other = Self::of_json(bytes).filter(|shape| *shape != wanted);
        other.or(Some(Self::JsonAsProtobuf))
    }

    /// In protobuf the other signals have the outline of traces, and differ only in their items.
    pub(super) fn of_item(item: &[u8]) -> Option<Self> {
        let (mut has_name, mut has_points) = (false, false);
        for field in Fields(item) {
            match field {
                // A log record's times and severity, then a span's times and ids.
                (1 | 11, Value::Fixed64(_)) | (2, Value::Varint(_)) => return Some(Self::Logs),
                (7 | 8, Value::Fixed64(_)) => return Some(Self::Otlp),
                (2, Value::Delimited(id)) if is_span(item, id) => return Some(Self::Otlp),
                (1, Value::Delimited(name)) => has_name = is_words(name),
                // A gauge, a sum, the two histograms and a summary each begin with a point.
                (5 | 7 | 9..=11, Value::Delimited([0x0a, ..])) => has_points = true,
                _ => {}
            }
        }
        (has_name && has_points).then_some(Self::Metrics)
    }
}

/// A metric's name and description can be as long as a span's ids. But they are words, and where a
/// span has its name, a gauge has points.
fn is_span(item: &[u8], span_id: &[u8]) -> bool {
    let has_ids = span_id.len() == 8 && Fields(item).get(1).len() == 16;
    has_ids && (!is_words(span_id) || is_words(Fields(item).get(5)))
}

fn is_words(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.is_empty() && !text.contains(char::is_control))
}

fn has(object: Json, key: &str) -> bool {
    object.members().any(|(name, _)| name == key)
}

fn first_has(list: Json, key: &str) -> bool {
    list.items().next().is_some_and(|first| has(first, key))
}

fn has_frames(results: Json) -> bool {
    results.members().any(|(_, result)| has(result, "frames"))
}
