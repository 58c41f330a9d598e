//! `search` and `export`: the same filters, for summaries or for whole traces.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use reqwest::StatusCode;

use super::client::{self, Client, ServerArgs};
use super::common::Common;
use super::filters::Traces;
use super::trace_table::Table;
use super::{follow, output};
use crate::api::traces::NEXT_CURSOR_HEADER;
use crate::support::progress;

const EXPORT_PAGE: u32 = 250;

#[derive(Args)]
pub struct SearchArgs {
    /// How many traces
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    /// Go on from the nextCursor of an earlier --json
    #[arg(long)]
    cursor: Option<String>,
    /// Go on printing traces as their spans arrive, oldest first
    #[arg(long, short, conflicts_with_all = ["cursor", "order_by"])]
    follow: bool,
    /// Print the API's JSON, or with --follow a line of it for each trace
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    traces: Traces,
}

pub async fn search(common: &Common, args: SearchArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    if args.follow {
        return follow::run(&client, &args.traces, args.limit, args.json).await;
    }
    let all = args
        .traces
        .search(&client, args.limit, args.cursor, None)
        .await?;
    let mut out = BufWriter::new(io::stdout());
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&all)?)?;
    } else if all.traces.is_empty() {
        eprintln!("No trace matches. `spanhouse demo` sends some to look at.");
    } else {
        let table = Table::of(&all.traces, args.traces.wants_match());
        table.print_header(&mut out)?;
        for trace in &all.traces {
            table.print_row(&mut out, trace)?;
        }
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
