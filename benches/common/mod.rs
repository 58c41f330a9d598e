//! What the benchmarks of spans share.

#![allow(dead_code, reason = "each benchmark uses different parts")]

#[path = "../../tests/it/harness/mod.rs"]
pub mod harness;
pub mod measure;
pub mod send;
pub mod workload;
