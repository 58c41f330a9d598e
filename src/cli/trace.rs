//! `trace`: one trace, for a person or a script.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use clap::Args;
use reqwest::{Method, StatusCode};

use super::client::{self, Client, ServerArgs};
use super::common::Common;
use super::log_line::Page;
use super::{terminal, waterfall};
use crate::api::traces::NEXT_CURSOR_HEADER;
use crate::signals::spans::TraceId;
use crate::signals::spans::query::PART_SPANS;

const MAX_LOGS: u32 = 200;

#[derive(Args)]
pub struct TraceArgs {
    /// 32 hex digits, or a traceparent header
    trace_id: TraceId,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    /// Only a part of this many spans, in the order of their start [default: the whole trace]
    #[arg(long)]
    limit: Option<u32>,
    /// Go on from where an earlier part ended
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

async fn logs_of(client: &Client, trace_id: TraceId) -> Result<Page> {
    let request = client.request(
        Method::GET,
        &format!("/logs?traceId={trace_id}&limit={MAX_LOGS}"),
    );
    Ok(client.send(request).await?.json().await?)
}

pub async fn run(common: &Common, args: TraceArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let ask = |limit: Option<u32>| {
        let request = client.request(Method::GET, &format!("/traces/{}", args.trace_id));
        client.try_send(
            request
                .query(&[("limit", limit)])
                .query(&[("cursor", &args.cursor)]),
        )
    };
    let mut answer = ask(args.limit).await?;
    let wants_whole = args.limit.is_none() && args.cursor.is_none();
    if wants_whole && answer.status() == StatusCode::UNPROCESSABLE_ENTITY {
        // The waterfall can show just the start, but a script must not get a part where it expects
        // the whole trace.
        if args.json {
            bail!(
                "this trace is too large to print whole: add --limit {PART_SPANS}, and pass each \
                 nextCursor as --cursor"
            );
        }
        answer = ask(Some(PART_SPANS as u32)).await?;
    }
    let answer = client::succeeded(answer).await?;
    let next = answer.headers().get(NEXT_CURSOR_HEADER).cloned();
    let mut out = io::BufWriter::new(io::stdout());
    if args.json {
        writeln!(out, "{}", answer.text().await?)?;
    } else {
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let trace = answer.json().await?;
        let logs = logs_of(&client, args.trace_id)
            .await
            .unwrap_or_else(|error| {
                eprintln!(
                    "Its logs cannot be read: {}",
                    terminal::printable(&format!("{error:#}"))
                );
                Page {
                    logs: Vec::new(),
                    next_cursor: None,
                }
            });
        waterfall::draw(&mut out, &trace, &logs.logs, terminal::width(), colour)?;
        if logs.next_cursor.is_some() {
            writeln!(
                out,
                "\nThese are its newest {MAX_LOGS} log records. `spanhouse logs --trace-id {}` can show more.",
                args.trace_id
            )?;
        }
        super::usage::print(&mut out, &client, args.trace_id).await?;
        if let Some(next) = next {
            writeln!(
                out,
                "\nThis is only a part of the trace. For the next, add --cursor {}",
                terminal::printable(next.to_str()?)
            )?;
        }
    }
    Ok(out.flush()?)
}
