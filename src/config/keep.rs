//! A retention rule, as `[[keep]]` has it. `signals::retention::check_rules` checks it.

use serde::Deserialize;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    pub query: String,
    pub days: u32,
}
