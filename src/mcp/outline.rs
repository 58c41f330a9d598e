//! A trace as a few lines of findings, and then one line for each span.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::api::span_outline::{SpanOutline as Span, total_millis, tree_order};
use crate::support::clock::duration;
use crate::support::money;

const MAX_FAILURES: usize = 10;
const MAX_REPEATS: usize = 5;
const MIN_REPEATS: usize = 5;
const MAX_INDENT: usize = 20;
const MAX_TEXT_CHARS: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    trace_id: String,
    spans: Vec<Span>,
    next_cursor: Option<String>,
    usage: Value,
    scores: Value,
}

/// On one line, so that a sender's text cannot pass for another span.
fn short(text: &str) -> String {
    let mut letters = text
        .chars()
        .map(|it| if it.is_control() { ' ' } else { it });
    let start = String::from_iter(letters.by_ref().take(MAX_TEXT_CHARS));
    start + if letters.next().is_some() { "…" } else { "" }
}

fn title(span: &Span) -> String {
    format!("{}: {}", short(&span.service), short(&span.name))
}

fn label(span: &Span) -> String {
    let mut label = title(span);
    if let Some(model) = span.gen_ai["model"].as_str() {
        label += &format!(" | {}", short(model));
    }
    if let Some(input) = span.gen_ai["inputTokens"].as_u64() {
        label += &format!(" | {input} tokens in, {} out", span.gen_ai["outputTokens"]);
    }
    if span.failed() {
        label += format!(" | ERROR {}", short(span.reason())).trim_end();
    }
    label
}

/// `answer` is the API's, with the trace's `usage` and `scores`.
pub fn outline(answer: &Value) -> serde_json::Result<String> {
    let trace = Trace::deserialize(answer)?;
    let (id, spans) = (&trace.trace_id, &trace.spans);
    let Some(first) = spans.first() else {
        return Ok(format!("Trace {id} has no more spans."));
    };
    let (count, took) = (spans.len(), duration(total_millis(spans)));
    let mut lines = vec![format!(
        "Trace {id}: {count} spans, {took}, from {}",
        first.start_time
    )];
    lines.extend(trace.next_cursor.iter().map(|cursor| {
        format!("[cut: these are only the earliest spans; for the next, cursor={cursor}]")
    }));
    lines.extend(usage(&trace.usage));
    lines.extend(scores(&trace.scores));
    lines.extend(failures(spans));
    lines.extend(repeats(spans));
    lines.push("\nspanId | start | duration | a dot for each ancestor, service: name".into());
    for node in tree_order(spans) {
        let (span, dots) = (&spans[node.index], ".".repeat(node.depth.min(MAX_INDENT)));
        let (start, took) = (
            duration(span.millis_after(first)),
            duration(span.duration_ms),
        );
        lines.push(format!(
            "{} | +{start} | {took} | {dots}{}",
            span.span_id,
            label(span)
        ));
    }
    Ok(lines.join("\n"))
}

fn unavailable(what: &str, answer: &Value) -> Option<String> {
    Some(format!(
        "{what} cannot be read: {}",
        answer["error"].as_str()?
    ))
}

fn usage(answer: &Value) -> Option<String> {
    let total = &answer["total"];
    let Some(calls @ 1..) = total["callCount"].as_u64() else {
        return unavailable("Usage", answer);
    };
    let cost = money::total(
        total["cost"].as_f64(),
        answer["currency"].as_str()?,
        total["unpricedCallCount"].as_u64()?,
    );
    let (input, output) = (&total["inputTokens"], &total["outputTokens"]);
    Some(format!(
        "Model calls: {calls}, {input} tokens in, {output} out, {cost}"
    ))
}

fn scores(answer: &Value) -> Vec<String> {
    let line = |score: &Value| {
        let text = |name: &str| short(score[name].as_str().unwrap_or_default());
        format!(
            "Score {}: {} {}",
            text("scorerId"),
            score["score"],
            text("reason")
        )
    };
    let all = answer["scores"].as_array().into_iter().flatten();
    let mut lines = Vec::from_iter(all.map(line).chain(unavailable("Scores", answer)));
    if answer["pagination"]["hasMore"] == true {
        lines
            .push("There are more scores, which the API lists at /traces/{traceId}/scores.".into());
    }
    lines
}

fn failures(spans: &[Span]) -> Vec<String> {
    let mut failed = spans.iter().filter(|span| span.failed());
    let first = failed.by_ref().take(MAX_FAILURES);
    let mut lines = Vec::from_iter(first.map(|it| format!("Failed: {} {}", it.span_id, label(it))));
    let more = failed.count();
    lines.extend((more > 0).then(|| format!("Failed: {more} more, marked ERROR below")));
    lines
}

/// A query in a loop shows here, however far down its lines are.
fn repeats(spans: &[Span]) -> Vec<String> {
    let mut totals = BTreeMap::<String, (usize, f64)>::new();
    for span in spans {
        let (count, millis) = totals.entry(title(span)).or_default();
        (*count, *millis) = (*count + 1, *millis + span.duration_ms);
    }
    let mut totals = Vec::from_iter(totals);
    totals.retain(|(_, (count, _))| *count >= MIN_REPEATS);
    totals.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    totals.truncate(MAX_REPEATS);
    let line = |(title, (count, millis))| {
        format!(
            "Repeated: {title}, {count} times, {} in all",
            duration(millis)
        )
    };
    totals.into_iter().map(line).collect()
}
