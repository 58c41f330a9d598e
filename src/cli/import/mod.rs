//! `import`: OTLP files as people have them. A bad record is reported, and the rest go in.

mod records;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::terminal;
use super::upload::Uploader;
use crate::support::progress;
use crate::wire::{self, DecodeError, Request, Traces};
use records::{FileEntry, Place, Records};

#[derive(Args)]
pub struct ImportArgs {
    /// OTLP as JSON, JSON Lines or protobuf, plain or compressed with gzip or zstd; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    imported_spans: u64,
    rejected_spans: u64,
    bad_records: u64,
}

pub async fn run(common: &Common, args: ImportArgs) -> Result<()> {
    let mut uploader = Uploader::new(Client::connect(common, args.server)?);
    // A mistyped name should stop the import before it begins.
    for path in &args.files {
        open(path)?;
    }
    let mut counts = Counts::default();
    for path in &args.files {
        import(path, &mut uploader, &mut counts).await?;
    }
    uploader.flush().await?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&counts)?)?,
        false => writeln!(io::stdout(), "Imported {} span(s).", counts.imported_spans)?,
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

async fn import(path: &Path, uploader: &mut Uploader, counts: &mut Counts) -> Result<()> {
    let (input, len) = open(path)?;
    let name = if path.as_os_str() == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    let bar = progress::bytes(format!("Importing {}", terminal::printable(&name)), len);
    let (mut records, mut is_empty) = (Records::new(bar.wrap_read(input)), true);
    loop {
        let record = match records.next() {
            Ok(Some(record)) => record,
            Ok(None) if is_empty => {
                break report(&bar, &name, records.place(), "it is empty".into());
            }
            Ok(None) => break,
            Err(error) => {
                counts.bad_records += 1;
                report(
                    &bar,
                    &name,
                    records.place(),
                    format!("cannot read on: {error}"),
                );
                break;
            }
        };
        let place = record.place;
        is_empty = false;
        match decode(record) {
            Ok(request) => {
                counts.imported_spans += request.items;
                counts.rejected_spans += request.findings.rejected_items;
                report(&bar, &name, place, request.findings.message::<Traces>());
                uploader.add(&request.bytes).await?;
            }
            Err((place, why)) => {
                counts.bad_records += 1;
                report(&bar, &name, place, why);
            }
        }
    }
    bar.finish_and_clear();
    Ok(())
}

fn report(bar: &ProgressBar, name: &str, place: Place, message: String) {
    if !message.is_empty() {
        bar.suspend(|| {
            eprintln!(
                "{}",
                terminal::printable(&format!("{name}{place}: {message}"))
            )
        });
    }
}

fn decode(
    FileEntry {
        place,
        bytes,
        is_json,
    }: FileEntry,
) -> Result<Request, (Place, String)> {
    let locate = |error| match error {
        DecodeError::Json { line, column, why } => (place.within(line, column), why),
        other => (place, other.to_string()),
    };
    // Unknown members are ignored, so any other JSON would pass for an empty request.
    let has = |key: &str| memchr::memmem::find(&bytes, key.as_bytes()).is_some();
    let may_be_empty =
        is_json && (bytes == b"{}" || has("\"resourceSpans\"") || has("\"resource_spans\""));
    let protobuf = if is_json {
        wire::json_to_protobuf::<Traces>(&bytes).map_err(locate)?
    } else {
        bytes
    };
    let request = Request::check::<Traces>(protobuf.into()).map_err(locate)?;
    if request.items + request.findings.rejected_items == 0 && !may_be_empty {
        return Err((
            place,
            "this is not OTLP with traces: it has no resourceSpans".into(),
        ));
    }
    Ok(request)
}
