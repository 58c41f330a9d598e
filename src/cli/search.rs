//! `search` and `export`: the same filters, for summaries or for whole traces.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use flate2::write::GzEncoder;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;

use super::client::{self, Client, ServerArgs};
use super::common::Common;
use super::terminal;
use crate::api::search::{MAX_LIMIT, NEXT_CURSOR_HEADER, TraceList, TraceSummary};
use crate::support::clock;
use crate::support::partial::Draft;
use crate::support::progress;

const EXPORT_PAGE: u32 = 250;

/// The server reads these, so they mean the same as in the API.
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
#[command(next_help_heading = "Filters, all of which one span must meet")]
struct Filters {
    /// Text within any attribute's value, in either case
    #[arg(value_name = "TEXT")]
    q: Option<String>,
    /// The service that sent it
    #[arg(long)]
    service: Option<String>,
    /// The span's name
    #[arg(long)]
    name: Option<String>,
    /// internal, server, client, producer or consumer
    #[arg(long)]
    kind: Option<String>,
    /// error, ok or unset
    #[arg(long)]
    status: Option<String>,
    /// Such as 250ms or 1.5s
    #[arg(long, value_name = "DURATION")]
    min_duration: Option<String>,
    /// In the same manner
    #[arg(long, value_name = "DURATION")]
    max_duration: Option<String>,
    /// KEY, KEY=VALUE, KEY!=VALUE or 'KEY>=500', of the span or its resource. May be repeated
    #[arg(long, value_name = "TEST")]
    #[serde(skip)]
    attr: Vec<String>,
    /// The model that it called
    #[arg(long)]
    model: Option<String>,
    /// A conversation that any span of the trace names
    #[arg(long, value_name = "ID")]
    thread_id: Option<String>,
    /// A user that any span of the trace names
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
    /// RFC 3339, a date, Unix time, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// In the same manner
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl Filters {
    fn request(
        &self,
        client: &Client,
        path: &str,
        limit: u32,
        cursor: &Option<String>,
    ) -> RequestBuilder {
        let attributes = Vec::from_iter(self.attr.iter().map(|test| ("attr", test)));
        let page = [("limit", &Some(limit.to_string())), ("cursor", cursor)];
        client
            .request(Method::GET, path)
            .query(self)
            .query(&attributes)
            .query(&page)
    }
}

#[derive(Args)]
pub struct SearchArgs {
    /// How many traces, newest first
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
    filters: Filters,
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
            .filters
            .request(&client, "/traces", wanted, &all.next_cursor);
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
    }
    Ok(out.flush()?)
}

fn print_table(out: &mut impl Write, traces: &[TraceSummary]) -> io::Result<()> {
    let header = [
        "TRACE",
        "START (UTC)",
        "DURATION",
        "SPANS",
        "ERRORS",
        "TOKENS",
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
            format!("{}: {}", trace.root_service, trace.root_name),
        ]
    });
    for [id, start, duration, spans, errors, tokens, root] in std::iter::once(header).chain(rows) {
        let left =
            format!("{id:32}  {start:19}  {duration:>8}  {spans:>5}  {errors:>6}  {tokens:>6}  ");
        let room = terminal::width()
            .saturating_sub(left.chars().count())
            .max(40);
        writeln!(out, "{left}{}", terminal::cut(&root, room))?;
    }
    Ok(())
}

#[derive(Args)]
pub struct ExportArgs {
    /// Write here, gzipped if the name ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only this many traces, newest first [default: all]
    #[arg(long)]
    limit: Option<u32>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    filters: Filters,
}

pub async fn export(common: &Common, args: ExportArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let (filters, limit) = (&args.filters, args.limit.unwrap_or(u32::MAX));
    let Some(path) = args.output.filter(|path| path.as_os_str() != "-") else {
        return write_traces(&client, filters, limit, &mut io::stdout()).await;
    };
    let cannot = || format!("cannot create {}", path.display());
    let Some(mut draft) = draft_for(&path) else {
        let mut file = File::create(&path).with_context(cannot)?;
        return write_file(&client, filters, limit, &path, &mut file).await;
    };
    write_file(&client, filters, limit, &path, draft.file()).await?;
    draft.replace(&path).with_context(cannot)
}

/// `None` where the export must be written in place: to a device, a pipe or a link, or in a folder
/// that takes no new file.
fn draft_for(path: &Path) -> Option<Draft> {
    let mode = match path.symlink_metadata() {
        Ok(old) if old.is_file() => old.permissions().mode(),
        Ok(_) => return None,
        Err(_) => 0o666,
    };
    Draft::new_in(std::path::absolute(path).ok()?.parent()?, mode).ok()
}

async fn write_file(
    client: &Client,
    filters: &Filters,
    limit: u32,
    path: &Path,
    file: &mut File,
) -> Result<()> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return write_traces(client, filters, limit, file).await;
    }
    let mut gzip = GzEncoder::new(file, flate2::Compression::fast());
    write_traces(client, filters, limit, &mut gzip).await?;
    Ok(gzip.try_finish()?)
}

async fn write_traces(
    client: &Client,
    filters: &Filters,
    limit: u32,
    out: &mut impl Write,
) -> Result<()> {
    let bar = progress::bytes("Exporting".into(), None);
    let (mut written, mut page, mut cursor) = (0, EXPORT_PAGE, None);
    while written < limit {
        let request = filters.request(client, "/export", page.min(limit - written), &cursor);
        let response = client.try_send(request).await?;
        // So many of these traces are more than one query may return.
        if response.status() == StatusCode::UNPROCESSABLE_ENTITY && page > 1 {
            page /= 2;
            continue;
        }
        let response = client::succeeded(response).await?;
        let next = response.headers().get(NEXT_CURSOR_HEADER);
        cursor = next
            .map(|cursor| cursor.to_str().map(str::to_owned))
            .transpose()?;
        let lines = response.bytes().await?;
        out.write_all(&lines)?;
        bar.inc(lines.len() as u64);
        written += memchr::memchr_iter(b'\n', &lines).count() as u32;
        if cursor.is_none() {
            break;
        }
    }
    bar.finish_and_clear();
    eprintln!("Exported {written} trace(s).");
    Ok(out.flush()?)
}
