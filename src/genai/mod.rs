//! Model calls: what senders' dialects say of them, and what they cost.

mod aliases;
mod bill;
mod counting;
mod counts;
mod derive;
pub mod exchange;
mod facts;
mod json_member;
mod logged;
mod price_list;
mod prices;
mod shapes;
mod spellings;
#[cfg(test)]
mod tests;

pub use aliases::{thread_keys, user_keys};
pub use counting::{Member, Sighting, TWIN_SLACK, TwinKey, charge_events, merge_twins, reports};
pub use counts::Usage;
pub use derive::{GenAi, MAX_NAME_BYTES};
pub use facts::Alias;
pub use logged::{Logged, event_name};
pub use price_list::{PRICE_LIST_DATE, list_cost};
pub use prices::Prices;
