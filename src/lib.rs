//! spanhouse is a program, and offers no Rust API. `docs/architecture.md` is the map of its code.

// `println!` panics on a closed pipe, as in `spanhouse demo | head`.
#![deny(clippy::print_stdout)]

mod access;
mod api;
mod backup;
mod cli;
mod clickhouse;
mod config;
mod domains;
mod engine;
mod genai;
mod ingest;
mod journal;
mod mcp;
mod otlp;
mod server;
mod signals;
mod state;
mod support;
mod traceql;
mod ui;
mod wire;

/// For this package's own binary, tests and benchmarks. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    pub use crate::clickhouse::for_tests::{
        migrate_further, replicated_settings, replicated_statements,
    };
    pub use crate::ingest::Entry;
    pub use crate::journal::Journal;
    pub use crate::signals::metrics::encode as encode_metrics;
    pub use crate::signals::spans::encode;
    pub use crate::support::outgoing::http_client;
    pub use crate::wire::metrics::Metrics;
    pub use crate::wire::{Request, Traces, json_to_protobuf, protobuf_to_json};
}
