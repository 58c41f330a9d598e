//! The OTLP edge: receives signals over gRPC and HTTP, and answers as the specification asks.

mod grpc;
mod http;
mod intake;
mod langfuse;
mod receiver;
mod refusal;
mod routes;

pub use routes::{Routes, beside_api};
