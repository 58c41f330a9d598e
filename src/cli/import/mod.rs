//! `import`: files of telemetry as people have them. A bad record is reported, and the rest go in.

mod file;
mod formats;
mod json_objects;
mod record;
mod records;
mod report;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::upload::Uploader;
use report::{Counts, Report};

#[derive(Args)]
pub struct ImportArgs {
    /// OTLP, the JSON of Tempo, Grafana, Jaeger or Zipkin, or the Python SDK's console output; plain, gzip or zstd; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(common: &Common, args: ImportArgs) -> Result<()> {
    let mut uploader = Uploader::new(Client::connect(common, args.server)?);
    // A mistyped name should stop the import before it begins.
    for path in &args.files {
        open(path)?;
    }
    let mut counts = Counts::default();
    for path in &args.files {
        let (input, len) = open(path)?;
        file::import(input, Report::new(path, len, &mut counts), &mut uploader).await?;
    }
    uploader.flush().await?;
    let logs = counts
        .imported_log_records
        .map(|count| format!(" and {count} log record(s)"));
    let points = counts
        .imported_data_points
        .map(|count| format!(" and {count} data point(s)"));
    let (logs, points) = (logs.unwrap_or_default(), points.unwrap_or_default());
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&counts)?)?,
        false => writeln!(
            io::stdout(),
            "Imported {} span(s){logs}{points}.",
            counts.imported_spans
        )?,
    }
    let Counts {
        rejected_spans,
        bad_records,
        ..
    } = counts;
    ensure!(
        rejected_spans + bad_records == 0,
        "{bad_records} bad record(s) and {rejected_spans} other span(s) were left out"
    );
    Ok(())
}

/// With its length, if that is known.
fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    if path.as_os_str() == "-" {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let about = file.metadata()?;
    ensure!(
        !about.is_dir(),
        "{} is a folder: name the files in it",
        path.display()
    );
    Ok((Box::new(file), about.is_file().then_some(about.len())))
}
