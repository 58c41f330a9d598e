//! `logs`: the newest log records that match, those that arrive later, or all of them as OTLP.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use opentelemetry_proto::tonic::logs::v1::LogsData;
use prost::Message;
use reqwest::{Method, RequestBuilder, header};
use serde_json::value::RawValue;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::follow::{OVERLAP, POLL_INTERVAL};
use super::log_line::{Log, Page};
use super::output;
use super::pages::{Pages, header_text};
use super::terminal::printable;
use crate::api::logs::{AS_OF_HEADER, LogParams};
use crate::api::traces::PROTOBUF;
use crate::support::progress;
use crate::wire::{self, logs::Logs};

/// Of one poll. A terminal could not keep up with more.
const MAX_FOLLOWED: u32 = 100_000;

#[derive(Args)]
pub struct LogsArgs {
    /// How many of the newest records
    #[arg(long, short = 'n', default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    /// Go on printing records as they arrive
    #[arg(long, short)]
    follow: bool,
    /// Print each record as a line of the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten, next_help_heading = "Filters")]
    filters: LogParams,
}

#[derive(Args)]
pub struct ExportLogsArgs {
    /// Write here, gzipped if the name ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only this many records, newest first [default: all]
    #[arg(long)]
    limit: Option<u32>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten, next_help_heading = "Filters")]
    filters: LogParams,
}

fn search(client: &Client, filters: &LogParams) -> Result<RequestBuilder> {
    let filters = serde_html_form::to_string(filters)?;
    Ok(client.request(Method::GET, &format!("/logs?{filters}")))
}

struct Found {
    /// Each record's id and line, oldest first.
    lines: Vec<(String, String)>,
    has_more: bool,
    /// The server's time before the search, in microseconds.
    as_of: u64,
}

async fn find(client: &Client, request: RequestBuilder, limit: u32, json: bool) -> Result<Found> {
    let (mut pages, mut lines, mut as_of) = (Pages::new(request, limit), Vec::new(), None);
    while let Some(response) = pages.next(client).await? {
        as_of = as_of.or(header_text(&response, AS_OF_HEADER).and_then(|time| time.parse().ok()));
        let page: Page<Box<RawValue>> = response.json().await?;
        for record in page.logs {
            let log: Log = serde_json::from_str(record.get())?;
            let line = if json {
                record.get().to_owned()
            } else {
                log.line()
            };
            lines.push((log.id, line));
        }
    }
    lines.reverse();
    Ok(Found {
        lines,
        has_more: pages.cursor.is_some(),
        as_of: as_of.context("the server did not give its time")?,
    })
}

/// Leaves out the records that are in `shown`, and returns the ids of all.
fn print(lines: Vec<(String, String)>, shown: &HashSet<String>) -> io::Result<HashSet<String>> {
    let mut out = BufWriter::new(io::stdout());
    for (_, line) in lines.iter().filter(|(id, _)| !shown.contains(id)) {
        writeln!(out, "{line}")?;
    }
    out.flush()?;
    Ok(lines.into_iter().map(|(id, _)| id).collect())
}

pub async fn run(common: &Common, args: LogsArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let first = find(
        &client,
        search(&client, &args.filters)?,
        args.limit,
        args.json,
    )
    .await?;
    let mut shown = print(first.lines, &HashSet::new())?;
    if !args.follow {
        if shown.is_empty() {
            eprintln!("No log record matches.");
        } else if first.has_more {
            eprintln!("These are the newest {}. --limit shows more.", shown.len());
        }
        return Ok(());
    }
    // By the time of receipt, since a sender's batch brings records that are older than some shown.
    let (mut from, mut is_failing) = (first.as_of, false);
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let request = search(&client, &args.filters)?.query(&[("receivedFrom", from)]);
        let found = match find(&client, request, MAX_FOLLOWED, args.json).await {
            Ok(found) => found,
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    eprintln!("{}; trying again", printable(&format!("{error:#}")));
                }
                continue;
            }
        };
        if found.has_more {
            eprintln!("Over {MAX_FOLLOWED} records came at once, and the oldest are left out.");
        }
        shown = print(found.lines, &shown)?;
        (from, is_failing) = (
            from.max(found.as_of.saturating_sub(OVERLAP.as_micros() as u64)),
            false,
        );
    }
}

pub async fn export(common: &Common, args: ExportLogsArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let request = search(&client, &args.filters)?.header(header::ACCEPT, PROTOBUF);
    let mut pages = Pages::new(request, args.limit.unwrap_or(u32::MAX));
    output::write(args.output, async |out| {
        let (bar, mut written) = (progress::bytes("Exporting".into(), None), 0);
        while let Some(response) = pages.next(&client).await? {
            let mut page =
                LogsData::decode(response.bytes().await.context("the export broke off")?)?;
            // Oldest first, so that an import keeps the order of records that share a time.
            for scope in page
                .resource_logs
                .iter_mut()
                .flat_map(|it| &mut it.scope_logs)
            {
                scope.log_records.reverse();
                written += scope.log_records.len();
            }
            if !page.resource_logs.is_empty() {
                let line = wire::protobuf_to_json::<Logs>(&page.encode_to_vec());
                out.write_all(&line)?;
                out.write_all(b"\n")?;
                bar.inc(line.len() as u64);
            }
        }
        bar.finish_and_clear();
        eprintln!("Exported {written} log record(s).");
        Ok(out.flush()?)
    })
    .await
}
