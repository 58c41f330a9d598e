//! Traces' summaries, one to a line. The columns have fixed widths, so that lines can follow later.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::terminal;
use crate::api::search::TraceSummary;
use crate::support::{clock, money};

const MATCH_WIDTH: usize = 28;
const HEADER: [&str; 9] = [
    "TRACE",
    "START (UTC)",
    "DURATION",
    "SPANS",
    "ERRORS",
    "TOKENS",
    "COST",
    "MATCHED",
    "ROOT",
];

pub struct Table {
    shows_cost: bool,
    shows_match: bool,
}

impl Table {
    /// With only the columns that these traces fill.
    pub fn of(traces: &[TraceSummary], wants_match: bool) -> Self {
        let has_calls = |it: &TraceSummary| it.cost.is_some() || it.unpriced_call_count > 0;
        Self {
            shows_cost: traces.iter().any(has_calls),
            shows_match: wants_match && traces.iter().any(|trace| trace.matched_span.is_some()),
        }
    }

    /// For traces that are still to come.
    pub fn open_ended(shows_match: bool) -> Self {
        let shows_cost = true;
        Self {
            shows_cost,
            shows_match,
        }
    }

    pub fn print_header(&self, out: &mut impl Write) -> io::Result<()> {
        self.print(out, HEADER.map(String::from))
    }

    pub fn print_row(&self, out: &mut impl Write, trace: &TraceSummary) -> io::Result<()> {
        let unless_zero = |count: u64| match count {
            0 => String::new(),
            _ => count.to_string(),
        };
        let currency = trace.currency.as_deref().unwrap_or_default();
        let matched = trace.matched_span.as_ref();
        let matched =
            matched.map(|span| format!("{} {}", clock::duration(span.duration_ms), span.name));
        let cells = [
            terminal::cut(&trace.trace_id, 32),
            terminal::printable(trace.start_time.get(..19).unwrap_or_default()).replace('T', " "),
            clock::duration(trace.duration_ms),
            trace.span_count.to_string(),
            unless_zero(trace.error_count),
            unless_zero(trace.input_tokens + trace.output_tokens),
            terminal::printable(&money::total(
                trace.cost,
                currency,
                trace.unpriced_call_count,
            )),
            matched.unwrap_or_default(),
            format!("{}: {}", trace.root_service, trace.root_name),
        ];
        self.print(out, cells)
    }

    fn print(&self, out: &mut impl Write, cells: [String; 9]) -> io::Result<()> {
        let [id, start, duration, spans, errors, tokens, rest @ ..] = cells;
        let [cost, matched, root] = rest;
        let mut left =
            format!("{id:32}  {start:19}  {duration:>8}  {spans:>5}  {errors:>6}  {tokens:>6}  ");
        if self.shows_cost {
            left += &format!("{cost:>10}  ");
        }
        if self.shows_match {
            left += &format!("{}  ", terminal::fit(&matched, MATCH_WIDTH));
        }
        let room = terminal::width().saturating_sub(left.width()).max(40);
        writeln!(out, "{left}{}", terminal::cut(&root, room))
    }
}
