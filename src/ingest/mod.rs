//! The write path that every signal shares.

mod backlog;

pub use backlog::Backlog;
