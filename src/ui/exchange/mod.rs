//! What was said to a model and by it, from whichever shape a library gave it.

mod dialects;
mod message;

pub use dialects::{of_span, value_of};
pub use message::{Message, readable};
