//! Log records, from the acknowledged request to the answered search.
//!
//! A record has no id, so its `LogKey` is made from its time, the hash of its request and its
//! place in that request. Equal records of one request therefore differ, and every copy that a
//! resend, a retry or a replay leaves is the same in all but its time of receipt. Mastra's records
//! do have ids, which take the place of the request.

mod block;
mod calls;
mod columns;
mod key;
mod rows;
mod search;
pub mod severity;
mod signal;
mod stored;

pub use key::LogKey;
pub use search::{LogFilter, LogPage, LogReader};
pub use signal::LogSignal;
pub use stored::{StoredLog, to_logs_data};
