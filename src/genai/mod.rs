//! Model calls: what senders' dialects say of them, and what they cost.

mod aliases;
mod derive;
pub mod exchange;
mod json_member;
mod prices;
#[cfg(test)]
mod tests;

pub use derive::{Alias, GenAi, MAX_NAME_BYTES};
pub use prices::Prices;
