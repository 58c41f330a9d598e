//! The six state domains, their routing, and the single writer.

pub mod client;
mod concurrency;
mod crashes;
mod documents;
pub mod erasure;
mod joins;
mod mastra_spans;
mod model;
mod observational;
mod purge;
mod records;
mod reports;
mod requests;
mod routing;
mod snapshots;
mod vectors;
mod writer;
