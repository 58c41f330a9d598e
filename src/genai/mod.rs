//! Model calls: what senders' dialects say of them, and what they cost.

mod aliases;
mod bill;
mod counts;
mod derive;
pub mod exchange;
mod facts;
mod json_member;
mod prices;
mod shapes;
mod spellings;
#[cfg(test)]
mod tests;

pub use derive::{GenAi, MAX_NAME_BYTES};
pub use facts::Alias;
pub use prices::Prices;
