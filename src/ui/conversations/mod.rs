//! `/conversations`: what was said, with each turn's traces, tokens and scores beside it.

mod conversation;
mod list;
mod stored;
mod turns;

pub use conversation::show;
pub use list::list;
