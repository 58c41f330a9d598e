//! A trace as a tree of spans, each with a bar that shows when it ran.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;

use super::log_line::Log;
use super::terminal::{cut, fit, printable};
use crate::api::span_outline::{SpanOutline as Span, total_millis, tree_order};
use crate::support::clock::duration;

/// Deeper spans are not indented further, so that their names stay in view.
const MAX_INDENT: usize = 16;
const DURATION_WIDTH: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    trace_id: String,
    spans: Vec<Span>,
}

/// `logs` are the trace's, newest first.
pub fn draw(
    out: &mut impl Write,
    trace: &Trace,
    logs: &[Log],
    width: usize,
    colour: bool,
) -> io::Result<()> {
    let Some(first) = trace.spans.first() else {
        return Ok(());
    };
    let total = total_millis(&trace.spans);
    let errors = trace.spans.iter().filter(|span| span.failed()).count();
    writeln!(out, "Trace {}", trace.trace_id)?;
    let (count, started) = (trace.spans.len(), cut(&first.start_time, 40));
    writeln!(
        out,
        "{count} span(s), {errors} error(s), {}, from {started}\n",
        duration(total)
    )?;

    let lines = lines(&trace.spans);
    let widest = |widths: &mut dyn Iterator<Item = usize>| widths.max().unwrap_or(0);
    let label_width = widest(&mut lines.iter().map(|(label, _)| label.width())).min(width / 2);
    let service_width =
        widest(&mut trace.spans.iter().map(|span| span.service.width())).min(width / 6);
    let bar_width = width
        .saturating_sub(label_width + service_width + DURATION_WIDTH + 7)
        .max(10);
    let column = |millis: f64| (millis / total.max(1e-9) * bar_width as f64) as usize;
    for (label, span) in &lines {
        let from = column(span.millis_after(first)).min(bar_width - 1);
        let to = column(span.millis_after(first) + span.duration_ms).clamp(from + 1, bar_width);
        let (on, off) = if colour && span.failed() {
            ("\x1b[31m", "\x1b[0m")
        } else {
            ("", "")
        };
        writeln!(
            out,
            "{on}{}  {}  {:>DURATION_WIDTH$}  {}{}{off}",
            fit(label, label_width),
            fit(&span.service, service_width),
            duration(span.duration_ms),
            " ".repeat(from),
            "█".repeat(to - from),
        )?;
    }
    if errors > 0 {
        writeln!(out)?;
    }
    for span in trace.spans.iter().filter(|span| span.failed()) {
        let line = format!("✗ {}: {}", span.name, span.reason());
        writeln!(out, "{}", cut(line.trim_end_matches([':', ' ']), width))?;
    }
    let spans = lines.iter().map(|(_, span)| *span);
    list_logs(out, spans, logs, width)
}

/// Under the name of each span that has some, oldest first.
fn list_logs<'a>(
    out: &mut impl Write,
    spans: impl Iterator<Item = &'a Span>,
    logs: &[Log],
    width: usize,
) -> io::Result<()> {
    let mut of_spans = HashMap::<&str, Vec<&Log>>::new();
    for log in logs.iter().rev() {
        of_spans
            .entry(log.span_id.as_deref().unwrap_or_default())
            .or_default()
            .push(log);
    }
    let mut groups = Vec::new();
    for span in spans {
        let title = || format!("{}: {}", span.service, span.name);
        groups.extend(of_spans.remove(&*span.span_id).map(|logs| (title(), logs)));
    }
    let is_left = |log: &&Log| of_spans.contains_key(log.span_id.as_deref().unwrap_or_default());
    if !of_spans.is_empty() {
        groups.push((
            "In none of these spans".into(),
            logs.iter().rev().filter(is_left).collect(),
        ));
    }
    if !groups.is_empty() {
        writeln!(out, "\nLogs")?;
    }
    for (title, logs) in groups {
        writeln!(out, "{}", cut(&title, width))?;
        for log in logs {
            writeln!(out, "  {}", cut(&log.message(), width.saturating_sub(2)))?;
        }
    }
    Ok(())
}

/// Every span once, below its parent, with the lines that lead to it.
fn lines(spans: &[Span]) -> Vec<(String, &Span)> {
    // For each line, the prefix that its children's lines get.
    let (mut lines, mut indents) = (Vec::new(), Vec::<String>::new());
    for node in tree_order(spans) {
        let (indent, branch, rail) = match node.parent {
            None => ("", "", ""),
            Some(parent) if node.is_last_child => (&*indents[parent], "└ ", "  "),
            Some(parent) => (&*indents[parent], "├ ", "│ "),
        };
        let span = &spans[node.index];
        let mark = if span.failed() { "✗ " } else { "" };
        lines.push((
            format!("{indent}{branch}{mark}{}", printable(&span.name)),
            span,
        ));
        let rail = if node.depth > MAX_INDENT { "" } else { rail };
        indents.push(format!("{indent}{rail}"));
    }
    lines
}
