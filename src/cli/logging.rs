//! The log on standard error, as text or as one JSON object a line.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use tracing_subscriber::EnvFilter;

use crate::config::settings::LogFormat;

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn start(format: LogFormat) {
    if FORMAT.set(format).is_err() {
        return;
    }
    let filter = EnvFilter::try_from_env("SPANHOUSE_LOG");
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter.unwrap_or_else(|_| "warn,clickhouse=off,spanhouse=info".into()))
        .with_target(false)
        .with_writer(io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// With JSON logs a program reads our output, so we must print no plain text.
pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}
