//! What OTLP asks of a server, and what senders do that it does not foresee.

pub mod arbitrary;
mod decoders;
mod grpc;
mod http;
mod json;
mod memory;
mod round_trip;
mod unrecognised;
