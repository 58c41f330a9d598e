//! Why a request cannot be decoded.

/// Messages within messages, as in protobuf's own libraries: 47 levels of arrays in a value.
pub const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("invalid protobuf in {message}: {why}")]
    Protobuf {
        message: &'static str,
        why: &'static str,
    },
    #[error("invalid JSON at line {line}, column {column}: {why}")]
    Json {
        line: usize,
        column: usize,
        why: String,
    },
    #[error("values are nested too deeply: the limit is {MAX_DEPTH} messages")]
    TooDeep,
    /// Names the format, and says what to do.
    #[error("{0}")]
    OtherFormat(String),
    #[error("this is not OTLP: it has no {noun}s, but an unknown {unknown}")]
    NothingKnown { noun: &'static str, unknown: String },
}
