//! What spend can be grouped by, and where each group's traces are.

use crate::signals::spans::query::{TokenTotals, UsageKey};
use crate::traceql;
use crate::ui::address::Address;

pub struct Grouping {
    pub label: &'static str,
    pub key: UsageKey,
    pub of: fn(&TokenTotals) -> &str,
}

/// By the names of the API's `groupBy`.
#[rustfmt::skip]
pub const GROUPINGS: [(&str, &Grouping); 5] = [
    ("model", &Grouping { label: "Model", key: UsageKey::Model, of: |of| &of.model }),
    ("agent", &Grouping { label: "Agent", key: UsageKey::Agent, of: |of| &of.agent }),
    ("service", &Grouping { label: "Service", key: UsageKey::Service, of: |of| &of.service }),
    ("user", &Grouping { label: "User", key: UsageKey::User, of: |of| &of.user_id }),
    ("thread", &Grouping { label: "Conversation", key: UsageKey::Thread, of: |of| &of.thread_id }),
];

impl Grouping {
    /// `page` has the time range.
    pub fn link(&self, name: &str, page: &Address) -> Address {
        let search = Address::search().during(page);
        match self.key {
            UsageKey::Thread => Address::conversation(name),
            UsageKey::Agent => search.with(
                "query",
                format!("{{ span:agent = {} }}", traceql::quoted(name)),
            ),
            UsageKey::Service => search.with("service", name),
            UsageKey::User => search.with("userId", name),
            _ => search.with("model", name),
        }
    }
}
