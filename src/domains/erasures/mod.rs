//! Forgetting a user, a conversation or traces, in every table and file.
//!
//! What must hold:
//!
//! 1. An erasure is a record, and each of its steps may be repeated. So it survives a crash.
//! 2. What was found is saved before any of it is deleted, since nothing may lead to it afterwards.
//! 3. Only the record holds the subject's ids: no mutation, file name or log line does. The record
//!    drops them before the journals and tables are rid of old rows, and so of its own.
//! 4. The journals are emptied before the tables, so that no replay brings a row back.

mod disk;
mod domain;
mod engine_log;
mod naming;
mod record;
mod rounds;
mod signals;

pub use super::erasable::Subject;
pub use domain::{Erasures, MAX_NAMED_TRACES};
pub use record::{Erasure, Stage};
