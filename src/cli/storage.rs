//! `storage`: what takes the disk.

use std::io::{self, Write};

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::table;
use crate::access::OWN_PROJECT_HEADER;
use crate::api::projects::Projects;
use crate::api::storage::Storage;

#[derive(Args)]
pub struct StorageArgs {
    /// Print the API's JSON, a line for each project
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(common: &Common, args: StorageArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let request = || client.request(Method::GET, "/storage");
    let all = client.send(client.request(Method::GET, "/projects"));
    let all: Projects = all.await?.json().await?;
    if common.project().is_some() || all.projects.len() == 1 {
        let storage = client.read_or_print(request(), args.json).await?;
        return Ok(storage.iter().try_for_each(print)?);
    }
    // Asking an idle one would make its tables.
    for name in all.projects.iter().filter(|it| !all.idle.contains(it)) {
        let request = request().header(OWN_PROJECT_HEADER, name);
        if let Some(storage) = client.read_or_print(request, args.json).await? {
            writeln!(io::stdout(), "Project {}:", name.escape_debug())?;
            print(&storage)?;
            writeln!(io::stdout())?;
        }
    }
    if !all.idle.is_empty() {
        eprintln!("Not in use: {}", all.idle.join(", ").escape_debug());
    }
    Ok(())
}

fn print(storage: &Storage) -> io::Result<()> {
    let Storage { spans, logs, .. } = storage;
    let kinds = vec![
        row(&[spans.bytes, spans.kept_bytes], "spans"),
        row(&[logs.bytes, logs.kept_bytes], "logs"),
        row(&[storage.metrics.bytes, 0], "metrics"),
        row(&[storage.state.bytes, 0], "state"),
        row(&[storage.journals.bytes, 0], "journals"),
        row(&[storage.dead_letters.bytes, 0], "dead letters"),
        row(&[storage.bytes, spans.kept_bytes + logs.kept_bytes], "all"),
    ];
    table::print(&["SIZE", "KEPT BY RULES", "WHAT"], 2, kinds)?;
    if storage.services.is_empty() {
        return Ok(());
    }
    writeln!(io::stdout(), "\nBy service, estimated from a sample:")?;
    let services = storage.services.iter().map(|it| {
        let sizes = [
            it.estimated_bytes,
            it.estimated_span_bytes,
            it.estimated_log_bytes,
            it.estimated_metric_bytes,
        ];
        row(&sizes, &it.service)
    });
    let header = ["SIZE", "SPANS", "LOGS", "METRICS", "SERVICE"];
    table::print(&header, 4, services.collect())
}

fn row(sizes: &[u64], name: &str) -> Vec<String> {
    let cells = sizes.iter().map(|&bytes| match bytes {
        0 => "-".to_owned(),
        _ => ByteSize(bytes).to_string(),
    });
    cells.chain([name.to_owned()]).collect()
}
