//! `erase`: has the server forget a user, a conversation or traces, and waits until it has.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use crate::api::{ErasureProgress, ErasureRequest};
use crate::support::progress;

const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct EraseArgs {
    #[command(flatten)]
    subject: SubjectArgs,
    /// Print the erasure's id and return, while the server goes on
    #[arg(long)]
    no_wait: bool,
    /// Print the API's answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct SubjectArgs {
    /// A user, whom Mastra's memory calls a resource
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// A conversation
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// A trace. May be repeated
    #[arg(long, value_name = "ID")]
    trace: Option<Vec<String>>,
}

pub async fn run(common: &Common, args: EraseArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let request = ErasureRequest {
        user_id: args.subject.user,
        thread_id: args.subject.thread,
        trace_ids: args.subject.trace,
    };
    let begin = client.request(Method::POST, "/erasures").json(&request);
    let mut erasure: ErasureProgress = client.send(begin).await?.json().await?;
    if !args.no_wait {
        erasure = wait(&client, erasure).await?;
    }
    let mut out = io::stdout();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&erasure)?)?);
    }
    if args.no_wait {
        return Ok(writeln!(out, "{}", erasure.id)?);
    }
    match erasure.removed.is_empty() {
        true => writeln!(out, "Found nothing with that id.")?,
        false => writeln!(out, "Removed:")?,
    }
    for (kind, count) in &erasure.removed {
        writeln!(out, "  {kind}: {count}")?;
    }
    writeln!(out, "Not reached:")?;
    for place in &erasure.not_reached {
        writeln!(out, "  {place}")?;
    }
    Ok(())
}

async fn wait(client: &Client, mut erasure: ErasureProgress) -> Result<ErasureProgress> {
    let (path, mut has_warned) = (format!("/erasures/{}", erasure.id), false);
    eprintln!(
        "Erasure {} has begun, and goes on if you stop waiting.",
        erasure.id
    );
    let spinner = progress::spinner("Erasing".into());
    while erasure.finished_at.is_none() {
        tokio::time::sleep(POLL).await;
        erasure = client
            .send(client.request(Method::GET, &path))
            .await?
            .json()
            .await?;
        if let Some(error) = erasure.error.as_ref().filter(|_| !has_warned) {
            spinner.suspend(|| eprintln!("It is held up, and the server keeps trying: {error}"));
            has_warned = true;
        }
    }
    spinner.finish_and_clear();
    Ok(erasure)
}
