//! Seeded log records: what the services of [`Workload`] log while they make their spans.

use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, InstrumentationScope, KeyValue, KeyValueList,
};
use opentelemetry_proto::tonic::logs::v1::{ResourceLogs, ScopeLogs};

use super::harness::logs::{LogExport, LogRecord};
use super::harness::otlp::{Any, Export, Span, attribute, text};
use super::workload::{Workload, int};

const LOGGERS: [&str; 5] = ["http", "database", "rpc", "orders", "runtime"];
const SPAN_KIND_SERVER: i32 = 2;

/// A request for each of the spans', with as many records. A fifth of them belong to no trace.
pub fn logs_of(spans: Workload, seed: u64) -> impl Iterator<Item = LogExport> {
    let mut rng = Rng::with_seed(!seed);
    spans.map(move |export| request(&mut rng, export))
}

fn request(rng: &mut Rng, mut export: Export) -> LogExport {
    let process = export.resource_spans.remove(0);
    let spans = &process.scope_spans[0].spans;
    let mut scope_logs = Vec::from(LOGGERS.map(|name| ScopeLogs {
        scope: Some(InstrumentationScope {
            name: format!("shop.{name}"),
            ..InstrumentationScope::default()
        }),
        ..ScopeLogs::default()
    }));
    // Some spans log nothing, and others several times.
    for _ in spans {
        let span = &spans[rng.usize(..spans.len())];
        let (logger, record) = record(rng, span);
        scope_logs[logger].log_records.push(record);
    }
    scope_logs.retain(|scope| !scope.log_records.is_empty());
    for scope in &mut scope_logs {
        scope.log_records.sort_by_key(|it| it.time_unix_nano);
    }
    let resource_logs = vec![ResourceLogs {
        resource: process.resource,
        scope_logs,
        schema_url: String::new(),
    }];
    LogExport { resource_logs }
}

/// With its logger's place in [`LOGGERS`].
fn record(rng: &mut Rng, span: &Span) -> (usize, LogRecord) {
    let is_traced = rng.u8(..5) != 0;
    let (logger, mut record) = match span.kind {
        _ if !is_traced => (4, housekeeping(rng)),
        _ if span.status.is_some() => (3, failure(rng, span)),
        SPAN_KIND_SERVER => (0, access(span)),
        _ if span.name.starts_with("SELECT") => (1, query(span)),
        _ if span.name.starts_with("shop.v1") => (2, call(rng, span)),
        _ => (3, event(rng)),
    };
    record.time_unix_nano = rng.u64(span.start_time_unix_nano..=span.end_time_unix_nano);
    record.observed_time_unix_nano = record.time_unix_nano + rng.u64(2_000..60_000);
    let (name, line) = (LOGGERS[logger], 20 + 37 * rng.i64(0..6));
    record.attributes.extend([
        text("code.file.path", format!("/srv/shop/{name}/handler.go")),
        int("code.line.number", line),
        text("thread.name", format!("worker-{}", rng.u8(..16))),
    ]);
    if is_traced {
        (record.trace_id, record.span_id) = (span.trace_id.clone(), span.span_id.clone());
        record.flags = 1;
    }
    (logger, record)
}

fn line(severity: &str, body: String, attributes: Vec<KeyValue>) -> LogRecord {
    LogRecord {
        severity_number: match severity {
            "DEBUG" => 5,
            "INFO" => 9,
            "WARN" => 13,
            _ => 17,
        },
        severity_text: severity.into(),
        body: Some(AnyValue {
            value: Some(Any::StringValue(body)),
        }),
        attributes,
        ..LogRecord::default()
    }
}

/// An attribute of the span, as text.
fn of(span: &Span, key: &str) -> String {
    let found = span.attributes.iter().find(|it| it.key == key).unwrap();
    match found.value.as_ref().and_then(|it| it.value.as_ref()) {
        Some(Any::StringValue(text)) => text.clone(),
        Some(Any::IntValue(number)) => number.to_string(),
        other => panic!("{key} is {other:?}"),
    }
}

fn millis(span: &Span) -> f64 {
    (span.end_time_unix_nano - span.start_time_unix_nano) as f64 / 1e6
}

fn access(span: &Span) -> LogRecord {
    let body = format!(
        r#"{} - - "{} {} HTTP/1.1" {} {} "{}" {:.1} ms"#,
        of(span, "client.address"),
        of(span, "http.request.method"),
        of(span, "url.path"),
        of(span, "http.response.status_code"),
        of(span, "http.response.body.size"),
        of(span, "user_agent.original"),
        millis(span),
    );
    let attributes = ["http.route", "app.customer.id"].map(|key| text(key, of(span, key)));
    line("INFO", body, attributes.into())
}

fn query(span: &Span) -> LogRecord {
    let (sql, millis) = (of(span, "db.query.text"), millis(span));
    let rows = of(span, "db.response.returned_rows");
    let body = format!("query returned {rows} rows in {millis:.2} ms: {sql}");
    let severity = if millis > 100.0 { "WARN" } else { "DEBUG" };
    let server = text("server.address", of(span, "server.address"));
    line(severity, body, vec![server])
}

fn call(rng: &mut Rng, span: &Span) -> LogRecord {
    let attributes = vec![
        text("rpc.service", of(span, "rpc.service")),
        text("app.request.id", of(span, "app.request.id")),
        int("app.attempt", 1 + i64::from(rng.u8(..20) == 0)),
    ];
    let body = format!("finished the call of {} with code OK", span.name);
    line("INFO", body, attributes)
}

fn event(rng: &mut Rng) -> LogRecord {
    let total = Any::DoubleValue(f64::from(rng.u32(..50_000)) / 100.0);
    let values = vec![
        text("order", format!("order-{}", rng.u32(..10_000_000))),
        int("items", rng.i64(1..9)),
        attribute("total", total),
        text("currency", rng.choice(["EUR", "USD", "GBP"]).unwrap()),
    ];
    let name = rng.choice(["placed", "paid", "shipped"]).unwrap();
    LogRecord {
        event_name: format!("shop.order.{name}"),
        body: Some(AnyValue {
            value: Some(Any::KvlistValue(KeyValueList { values })),
        }),
        ..line("INFO", String::new(), Vec::new())
    }
}

fn failure(rng: &mut Rng, span: &Span) -> LogRecord {
    let message = span.status.as_ref().unwrap().message.clone();
    let mut stack = format!("TimeoutError: {message}");
    // There are only so many places in the code that fail.
    let mut site = Rng::with_seed(rng.u64(..40));
    for _ in 0..site.u8(10..30) {
        let (package, line) = (site.choice(LOGGERS).unwrap(), site.u16(..900));
        stack += &format!("\n\tat shop.{package}.Handler.serve(/srv/shop/{package}.go:{line})");
    }
    let attributes = vec![
        text("exception.type", "TimeoutError"),
        text("exception.message", message),
        text("exception.stacktrace", stack),
    ];
    line("ERROR", format!("{} failed", span.name), attributes)
}

fn housekeeping(rng: &mut Rng) -> LogRecord {
    let (few, many) = (rng.u8(..32), rng.u32(..100_000));
    let (severity, body) = match rng.u8(..4) {
        0 => ("DEBUG", format!("the pool has {few} idle connections")),
        1 => ("INFO", format!("evicted {many} entries from the cache")),
        2 => (
            "INFO",
            format!("committed offset {many} of partition {few}"),
        ),
        _ => ("DEBUG", "the health check passed".into()),
    };
    line(severity, body, Vec::new())
}
