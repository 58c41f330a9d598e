//! When each signal's days are dropped, and which traces `[[keep]]` saves from that.
//!
//! Just before a day is dropped, the rules judge each trace that has rows in it. The rows of those that
//! match are copied to a shelf, which `ingest::retention` explains. When a shelf's last day is over,
//! it is judged and dropped in the same way. What must hold:
//!
//! 1. A copy differs from its row only in `received_day`, so reads take it for a resend and show one.
//! 2. Copies go only to shelves that are not due, and only what is due is dropped. So any step can
//!    be repeated after a crash, or run by several servers at once.
//! 3. A day is dropped only after all its traces were judged and copied, with no insert or change
//!    of the settings meanwhile.
//! 4. A shelf has the index rows and the text of its own spans, as a day has.

mod copy;
mod rescue;
mod rounds;
mod rules;
mod tables;

pub use rounds::{differs, enforce};
pub use rules::check_rules;
