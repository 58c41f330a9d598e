//! `search --follow`: the newest traces, and then each that a matching span arrives for.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexSet;

use super::client::Client;
use super::filters::Traces;
use super::terminal::printable;
use super::trace_table::Table;
use crate::api::search::{TraceList, TraceSummary};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// What arrives is dated before it is acknowledged, so each poll looks back this far.
pub const OVERLAP: Duration = Duration::from_secs(3);
/// Of one poll. A terminal could not keep up with more.
const MAX_FOLLOWED: u32 = 2000;
const MAX_REMEMBERED: usize = 200_000;

struct Printer {
    /// `None` for lines of JSON.
    table: Option<Table>,
    shown: IndexSet<String>,
}

impl Printer {
    /// Oldest first, and each trace once.
    fn print(&mut self, traces: Vec<TraceSummary>) -> Result<()> {
        let mut out = BufWriter::new(io::stdout());
        for trace in traces.iter().rev() {
            match &self.table {
                _ if !self.shown.insert(trace.trace_id.clone()) => {}
                Some(table) => table.print_row(&mut out, trace)?,
                None => writeln!(out, "{}", serde_json::to_string(trace)?)?,
            }
        }
        if self.shown.len() > MAX_REMEMBERED {
            self.shown.drain(..MAX_REMEMBERED / 2);
        }
        Ok(out.flush()?)
    }
}

pub async fn run(client: &Client, wanted: &Traces, limit: u32, json: bool) -> Result<()> {
    let mut from = Instant::now();
    let first = wanted.search(client, limit, None, None).await?;
    let table = (!json).then(|| Table::open_ended(wanted.filters.is_selective()));
    if let Some(table) = &table {
        table.print_header(&mut io::stdout())?;
    }
    let (shown, mut is_failing) = (IndexSet::new(), false);
    let mut printer = Printer { table, shown };
    printer.print(first.traces)?;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let asked_at = Instant::now();
        // By the time of receipt, since a span is sent when it ends, however long ago it began.
        let TraceList {
            traces,
            next_cursor,
        } = match wanted.search(client, MAX_FOLLOWED, None, Some(from)).await {
            Ok(found) => found,
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    eprintln!("{}; trying again", printable(&format!("{error:#}")));
                }
                continue;
            }
        };
        if next_cursor.is_some() {
            eprintln!("Over {MAX_FOLLOWED} traces came at once, and the oldest are left out.");
        }
        printer.print(traces)?;
        (from, is_failing) = (
            from.max(asked_at.checked_sub(OVERLAP).unwrap_or(from)),
            false,
        );
    }
}
