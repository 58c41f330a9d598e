//! spanhouse is a program, and offers no Rust API. `docs/architecture.md` is the map of its code.

// `println!` panics on a closed pipe, as in `spanhouse demo | head`.
#![deny(clippy::print_stdout)]

mod access;
mod api;
mod backoff;
mod backup;
mod cli;
mod clickhouse;
mod clock;
mod domains;
mod engine;
mod files;
mod in_flight;
mod journal;
mod otlp;
mod outgoing;
mod progress;
mod routing;
mod server;
mod settings;
mod tree;
mod ui;
mod wire;

/// For this package's own binary, tests and benchmarks. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    pub use crate::clickhouse::{replicated_settings, replicated_statements};
    pub use crate::domains::spans::{Entry, encode};
    pub use crate::journal::Journal;
    pub use crate::outgoing::http_client;
    pub use crate::wire::{Request, json_to_protobuf, protobuf_to_json};
}
