//! Mastra's events: its logs, metrics, score events and feedback.
//!
//! Logs and metrics become OTLP, and lie among those of other senders. Score events and feedback
//! can change, and so are state. `kind.rs` hides that difference from the lists and aggregates.

mod aggregate;
mod attributes;
mod domain;
mod filter;
mod kind;
mod list;
mod logs;
mod metrics;
mod records;
mod removal;
mod save;
mod usage;

pub use aggregate::{Aggregates, Values};
pub use domain::Events;
pub use kind::Kind;
pub use list::{EventPage, NewEvents};
pub use records::{Feedback, ScoreEvent};
pub use removal::{Confirmation, Deleted, Oldest};
pub use save::SentEvents;
pub use usage::usage;
