//! `diff`: how a second trace differs from a first.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::Value;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::terminal::printable;
use crate::api::diff::{DiffedSpans, SpanChange, TraceDiff};
use crate::signals::spans::TraceId;
use crate::support::clock::duration;

#[derive(Args)]
pub struct DiffArgs {
    /// The trace to compare with, such as one that went well
    before: TraceId,
    /// The trace whose differences are listed
    after: TraceId,
    /// How many changes
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(common: &Common, args: DiffArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let path = format!("/traces/{}/diff/{}", args.before, args.after);
    let request = client.request(Method::GET, &path);
    let request = request.query(&[("perPage", args.limit)]);
    let Some::<TraceDiff>(diff) = client.read_or_print(request, args.json).await? else {
        return Ok(());
    };
    let mut lines = Vec::new();
    for (sign, trace) in [('-', &diff.before), ('+', &diff.after)] {
        let (spans, errors) = (trace.span_count, trace.error_count);
        let (id, took) = (&trace.trace_id, duration(trace.duration_ms));
        lines.push(format!(
            "{sign} {id}: {spans} span(s), {errors} error(s), {took}"
        ));
    }
    lines.push(String::new());
    lines.extend(diff.changes.iter().flat_map(lines_of));
    if diff.changes.is_empty() {
        lines.push("They have the same spans, statuses and attributes, and similar times.".into());
    }
    if diff.has_more {
        lines.push("There are more changes. --limit shows them.".into());
    }
    let mut out = io::BufWriter::new(io::stdout());
    for line in lines {
        writeln!(out, "{}", printable(&line))?;
    }
    Ok(out.flush()?)
}

fn lines_of(change: &SpanChange) -> Vec<String> {
    let (was, is) = match (&change.before, &change.after) {
        (Some(was), Some(is)) => (was, is),
        (Some(only), None) => return vec![one_sided('-', only, change)],
        (None, Some(only)) => return vec![one_sided('+', only, change)],
        (None, None) => return Vec::new(),
    };
    let (from, to) = (duration(was.duration_ms), duration(is.duration_ms));
    let mut lines = vec![format!("~ {}: {}  {from} → {to}", is.service, is.name)];
    for (what, from, to) in [
        ("name", was.name.clone(), is.name.clone()),
        ("status", status(was), status(is)),
    ] {
        lines.extend((from != to).then(|| format!("    {what}: {from} → {to}")));
    }
    let text = |value: &Value| match value {
        Value::Null => "(none)".to_owned(),
        other => other.to_string(),
    };
    for it in &change.attributes {
        let (from, to) = (text(&it.before), text(&it.after));
        lines.push(format!("    {}.{}: {from} → {to}", it.scope, it.key));
    }
    let more = change
        .attribute_count
        .saturating_sub(change.attributes.len());
    lines.extend((more > 0).then(|| format!("    and {more} more attribute(s)")));
    lines
}

fn status(spans: &DiffedSpans) -> String {
    match spans.status_message.as_str() {
        "" => spans.status.clone(),
        message => format!("{} ({message})", spans.status),
    }
}

fn one_sided(sign: char, spans: &DiffedSpans, change: &SpanChange) -> String {
    let mut line = format!("{sign} {}: {}", spans.service, spans.name);
    if spans.count > 1 {
        line += &format!(" ×{}", spans.count);
    }
    line += &format!("  {}", duration(spans.duration_ms));
    if let Some(parent) = &change.parent_name {
        line += &format!(", under {parent}");
    }
    let below = spans.span_count.saturating_sub(spans.count as u64);
    if below > 0 {
        line += &format!(", with {below} span(s) below");
    }
    if spans.error_count > 0 {
        line += &format!(", {} error(s)", spans.error_count);
    }
    line
}
