//! The one integration-test binary. Every test runs the built program against a real ClickHouse.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod cluster;
mod durability;
mod every_signal;
mod explore;
mod faults;
mod genai;
mod harness;
mod import;
mod ingest;
mod install;
mod layers;
mod library;
mod lifecycle;
mod logs;
mod lookup;
mod metrics;
mod pages;
mod projects;
mod queries;
mod shared_text;
mod start;
mod state;
mod tempo;
mod traceql;
mod transfer;
mod versions;
