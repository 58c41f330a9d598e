//! The command line: what each command takes, and what it prints.

mod backup;
mod client;
mod common;
mod demo;
mod diff;
mod erase;
mod explore;
mod filters;
mod follow;
mod import;
mod key;
mod log_line;
mod logging;
mod logs;
mod metrics;
mod output;
mod pages;
mod pinned;
mod recount;
mod replay;
mod search;
mod serve;
mod sql;
mod storage;
mod table;
mod terminal;
mod trace;
mod trace_table;
mod upload;
mod usage;
mod waterfall;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::engine;
use crate::support::partial;
use common::Common;

/// They decode requests, so many more than there are cores would only cost memory.
const SPARE_BLOCKING_THREADS: usize = 16;

/// Stores OpenTelemetry data in ClickHouse, and never loses what it acknowledged.
#[derive(Parser)]
#[command(name = "spanhouse", version)]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take OTLP and answer queries, on an embedded ClickHouse or on your own
    Serve(serve::ServeArgs),
    /// Run only the embedded ClickHouse, for several servers to share
    Engine(serve::EngineArgs),
    /// Show a trace as a waterfall
    Trace(trace::TraceArgs),
    /// List the traces that match, newest first
    Search(search::SearchArgs),
    /// List the attribute keys of the spans that match, or the values of one key
    Attributes(explore::AttributesArgs),
    /// Show the errors and latency of the spans that match, in groups
    Stats(explore::StatsArgs),
    /// Rank the attribute values that set failed, slow or other spans apart from the rest
    Compare(explore::CompareArgs),
    /// Show how a second trace differs from a first
    Diff(diff::DiffArgs),
    /// Print the newest log records that match, or follow them
    Logs(logs::LogsArgs),
    /// Send files of traces, logs or metrics to the server
    Import(import::ImportArgs),
    /// Write the traces that match as OTLP JSON Lines, which `import` reads back
    Export(search::ExportArgs),
    /// Write the log records that match as OTLP JSON Lines, which `import` reads back
    ExportLogs(logs::ExportLogsArgs),
    /// Write the data points that match as OTLP JSON Lines, which `import` reads back
    ExportMetrics(metrics::ExportMetricsArgs),
    /// Send an hour of a made-up shop and its support agent, to have something to look at
    Demo(demo::DemoArgs),
    /// Run a query in ClickHouse
    Sql(sql::SqlArgs),
    /// Show what takes the disk, by project, signal and service
    Storage(storage::StorageArgs),
    /// Send the batches that ClickHouse refused to it again
    Replay(client::ServerArgs),
    /// Count the stored spans' tokens and cost again, by this version's dialects and price list
    Recount(client::ServerArgs),
    /// Make keys
    #[command(subcommand)]
    Key(key::KeyCommand),
    /// Remove a user, a conversation or traces from every table and file, for good
    Erase(erase::EraseArgs),
    /// Print a script that makes a shell complete spanhouse's commands and flags
    Completions { shell: clap_complete::Shell },
    /// Write a backup of the running server's embedded store to a file
    Backup(backup::BackupArgs),
    /// Make a new data folder from a backup, or add a project's backup to one
    Restore(backup::RestoreArgs),
    #[command(name = engine::child::COMMAND, hide = true)]
    EngineChild {
        library: PathBuf,
        dir: PathBuf,
        http_port: u16,
        native_port: u16,
    },
}

pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    // As in `spanhouse sql … | head`.
    let cause = error.downcast_ref::<io::Error>();
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if logging::is_json() && tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{error:#}");
        return ExitCode::FAILURE;
    }
    eprintln!(
        "error: {}",
        terminal::printable_lines(&format!("{error:#}"))
    );
    ExitCode::FAILURE
}

fn run(Cli { common, command }: Cli) -> Result<()> {
    match command {
        Command::Serve(args) => block_on(serve::serve(&common, args)),
        Command::Engine(args) => block_on(serve::engine(&common, args)),
        Command::Trace(args) => block_on(trace::run(&common, args)),
        Command::Search(args) => block_on(search::search(&common, args)),
        Command::Attributes(args) => block_on(explore::attributes(&common, args)),
        Command::Stats(args) => block_on(explore::stats(&common, args)),
        Command::Compare(args) => block_on(explore::compare(&common, args)),
        Command::Diff(args) => block_on(diff::run(&common, args)),
        Command::Logs(args) => block_on(logs::run(&common, args)),
        Command::Import(args) => block_on(import::run(&common, args)),
        Command::Export(args) => block_on(tidily(search::export(&common, args))),
        Command::ExportLogs(args) => block_on(tidily(logs::export(&common, args))),
        Command::ExportMetrics(args) => block_on(tidily(metrics::export(&common, args))),
        Command::Demo(args) => block_on(demo::run(&common, args)),
        Command::Sql(args) => block_on(sql::run(&common, args)),
        Command::Storage(args) => block_on(storage::run(&common, args)),
        Command::Replay(args) => block_on(replay::run(&common, args)),
        Command::Erase(args) => block_on(erase::run(&common, args)),
        Command::Recount(args) => block_on(recount::run(&common, args)),
        Command::Key(command) => key::run(&common, command),
        Command::Completions { shell } => print_completions(shell),
        Command::Backup(args) => block_on(tidily(backup::backup(&common, args))),
        Command::Restore(args) => block_on(tidily(backup::restore(&common, args))),
        Command::EngineChild {
            library,
            dir,
            http_port,
            native_port,
        } => engine::child::run(&library, &dir, http_port, native_port),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator would offer hidden commands too.
    let all = Cli::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut cli = clap::Command::new("spanhouse")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(shown.cloned());
    // It also panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "spanhouse", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Runs a command that writes files. Ctrl-C or SIGTERM removes its partial files, even while the
/// command blocks its thread.
async fn tidily(command: impl Future<Output = Result<()>>) -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signal = signal(kind)?;
        tokio::spawn(async move {
            signal.recv().await;
            partial::remove_all_and_exit(128 + kind.as_raw_value())
        });
    }
    command.await
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(cores + SPARE_BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(command);
    // The process is about to exit. Shutting the runtime down would stop timers that the journals'
    // threads still use.
    std::mem::forget(runtime);
    outcome
}
