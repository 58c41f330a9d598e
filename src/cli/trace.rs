//! `trace`: one trace, for a person or a script.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::Args;
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::{terminal, waterfall};
use crate::signals::spans::TraceId;

#[derive(Args)]
pub struct TraceArgs {
    /// 32 hex digits, or a traceparent header
    trace_id: TraceId,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(common: &Common, args: TraceArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let request = client.request(Method::GET, &format!("/traces/{}", args.trace_id));
    let answer = client.send(request).await?;
    let mut out = io::BufWriter::new(io::stdout());
    if args.json {
        writeln!(out, "{}", answer.text().await?)?;
    } else {
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        waterfall::draw(&mut out, &answer.json().await?, terminal::width(), colour)?;
    }
    Ok(out.flush()?)
}
