//! Each billed model call counts once, however many spans and log events report it.

mod call;
mod spans;
#[cfg(test)]
mod tests;
mod twins;

pub use spans::{Member, charge_events, reports};
pub use twins::{Sighting, TWIN_SLACK, TwinKey, merge_twins};
