//! OpenTelemetry's signals: each one to columns and back, and its queries.

pub mod attributes;
pub mod logs;
pub mod metrics;
pub mod retention;
pub mod spans;
pub mod storage;
