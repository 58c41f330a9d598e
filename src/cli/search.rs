//! `search` and `export`: the same filters, for summaries or for whole traces.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use reqwest::{Method, RequestBuilder, StatusCode};
use unicode_width::UnicodeWidthStr;

use super::client::{self, Client, ServerArgs};
use super::common::Common;
use super::{output, terminal};
use crate::api::filter::FilterParams;
use crate::api::matches::MatchedSpan;
use crate::api::search::{MAX_LIMIT, TraceList, TraceSummary};
use crate::api::traces::NEXT_CURSOR_HEADER;
use crate::support::progress;
use crate::support::{clock, money};

const EXPORT_PAGE: u32 = 250;
const MATCH_WIDTH: usize = 28;

/// The server reads these, so they mean the same as in the API.
#[derive(Args)]
#[command(next_help_heading = "Filters, all of which one span must meet")]
pub struct Filters {
    #[command(flatten)]
    of_span: FilterParams,
    /// RFC 3339, a date, Unix time, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Written like --from
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl Filters {
    pub fn get(&self, client: &Client, path: &str) -> Result<RequestBuilder> {
        let filters = serde_html_form::to_string(&self.of_span)?;
        let request = client.request(Method::GET, &format!("{path}?{filters}"));
        Ok(request.query(&[("from", &self.from), ("to", &self.to)]))
    }
}

#[derive(Args)]
struct Traces {
    /// The greatest first [default: start]. The duration is that of the longest matching span
    #[arg(long, value_name = "KEY", value_parser = ["start", "duration", "tokens", "cost"])]
    order_by: Option<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Traces {
    fn request(
        &self,
        client: &Client,
        path: &str,
        limit: u32,
        cursor: &Option<String>,
    ) -> Result<RequestBuilder> {
        let request = self.filters.get(client, path)?.query(&[("limit", limit)]);
        Ok(request.query(&[("cursor", cursor), ("orderBy", &self.order_by)]))
    }
}

#[derive(Args)]
pub struct SearchArgs {
    /// How many traces
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    /// Go on from the nextCursor of an earlier --json
    #[arg(long)]
    cursor: Option<String>,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    traces: Traces,
}

pub async fn search(common: &Common, args: SearchArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let mut all = TraceList {
        traces: Vec::new(),
        next_cursor: args.cursor,
    };
    loop {
        let wanted = MAX_LIMIT.min(args.limit - all.traces.len() as u32);
        let request = args
            .traces
            .request(&client, "/traces", wanted, &all.next_cursor)?;
        let page: TraceList = client.send(request).await?.json().await?;
        all.traces.extend(page.traces);
        all.next_cursor = page.next_cursor;
        if all.next_cursor.is_none() || all.traces.len() as u32 >= args.limit {
            break;
        }
    }
    let mut out = BufWriter::new(io::stdout());
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&all)?)?;
    } else if all.traces.is_empty() {
        eprintln!("No trace matches. `spanhouse demo` sends some to look at.");
    } else {
        print_table(&mut out, &all.traces)?;
        if all.traces.iter().any(|trace| trace.unpriced_call_count > 0) {
            out.flush()?;
            eprintln!(
                "Some model calls have no price. Give theirs under [[prices]] in the settings."
            );
        }
        if all.next_cursor.is_some() {
            out.flush()?;
            eprintln!(
                "These are the {} {}. --limit shows more.",
                match args.traces.order_by.as_deref() {
                    None | Some("start") => "newest",
                    Some(_) => "first",
                },
                all.traces.len()
            );
        }
    }
    Ok(out.flush()?)
}

fn describe_match(span: &MatchedSpan) -> String {
    let duration = clock::duration(span.duration_ms);
    terminal::cut(&format!("{duration} {}", span.name), MATCH_WIDTH)
}

fn print_table(out: &mut impl Write, traces: &[TraceSummary]) -> io::Result<()> {
    let header = [
        "TRACE",
        "START (UTC)",
        "DURATION",
        "SPANS",
        "ERRORS",
        "TOKENS",
        "COST",
        "MATCHED",
        "ROOT",
    ]
    .map(String::from);
    let rows = traces.iter().map(|trace| {
        let unless_zero = |count: u64| {
            if count == 0 {
                String::new()
            } else {
                count.to_string()
            }
        };
        [
            terminal::cut(&trace.trace_id, 32),
            terminal::printable(trace.start_time.get(..19).unwrap_or_default()).replace('T', " "),
            clock::duration(trace.duration_ms),
            trace.span_count.to_string(),
            unless_zero(trace.error_count),
            unless_zero(trace.input_tokens + trace.output_tokens),
            terminal::printable(&money::total(
                trace.cost,
                trace.currency.as_deref().unwrap_or_default(),
                trace.unpriced_call_count,
            )),
            trace
                .matched_span
                .as_ref()
                .map(describe_match)
                .unwrap_or_default(),
            format!("{}: {}", trace.root_service, trace.root_name),
        ]
    });
    let has_calls = |it: &TraceSummary| it.cost.is_some() || it.unpriced_call_count > 0;
    let shows_cost = traces.iter().any(has_calls);
    let shows_match = traces.iter().any(|trace| trace.matched_span.is_some());
    for [
        id,
        start,
        duration,
        spans,
        errors,
        tokens,
        cost,
        matched,
        root,
    ] in std::iter::once(header).chain(rows)
    {
        let mut left =
            format!("{id:32}  {start:19}  {duration:>8}  {spans:>5}  {errors:>6}  {tokens:>6}  ");
        if shows_cost {
            left += &format!("{cost:>10}  ");
        }
        if shows_match {
            left += &matched;
            left += &" ".repeat((MATCH_WIDTH + 2).saturating_sub(matched.width()));
        }
        let room = terminal::width().saturating_sub(left.width()).max(40);
        writeln!(out, "{left}{}", terminal::cut(&root, room))?;
    }
    Ok(())
}

#[derive(Args)]
pub struct ExportArgs {
    /// Write here, gzipped if the name ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only the first so many traces [default: all]
    #[arg(long)]
    limit: Option<u32>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    traces: Traces,
}

pub async fn export(common: &Common, args: ExportArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let (traces, limit) = (&args.traces, args.limit.unwrap_or(u32::MAX));
    output::write(args.output, async |out| {
        write_traces(&client, traces, limit, out).await
    })
    .await
}

async fn write_traces(
    client: &Client,
    traces: &Traces,
    limit: u32,
    out: &mut dyn Write,
) -> Result<()> {
    let bar = progress::bytes("Exporting".into(), None);
    let (mut written, mut page, mut cursor) = (0, EXPORT_PAGE, None);
    while written < limit {
        let request = traces.request(client, "/export", page.min(limit - written), &cursor)?;
        let response = client.try_send(request).await?;
        // A page of this many traces is larger than one query may return.
        if response.status() == StatusCode::UNPROCESSABLE_ENTITY && page > 1 {
            page /= 2;
            continue;
        }
        let mut response = client::succeeded(response).await?;
        let next = response.headers().get(NEXT_CURSOR_HEADER);
        cursor = next
            .map(|cursor| cursor.to_str().map(str::to_owned))
            .transpose()?;
        // A line can be a trace of millions of spans, so it is written as it comes.
        while let Some(chunk) = response.chunk().await.context("the export broke off")? {
            out.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
            written += memchr::memchr_iter(b'\n', &chunk).count() as u32;
        }
        if cursor.is_none() {
            break;
        }
    }
    bar.finish_and_clear();
    eprintln!("Exported {written} trace(s).");
    Ok(out.flush()?)
}
