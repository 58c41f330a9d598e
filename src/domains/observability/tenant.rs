//! The organisation and the resource to which a query or a deletion keeps.

use serde::Deserialize;

use super::fields;
use crate::signals::spans::query::Predicate;
use crate::state::params;

params! {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Tenant {
        organization_id: Option<String>,
        resource_id: Option<String>,
    }
}

impl Tenant {
    /// Each field, with the value that it must have.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("organizationId", &self.organization_id),
            ("resourceId", &self.resource_id),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }

    pub(super) fn predicate(&self) -> Predicate {
        Predicate::all(self.fields().map(|(name, value)| fields::has(name, value)))
    }
}
