//! The organization and project by which several domains scope their records.

use crate::state::{Id, params};

params! {
    /// A record that belongs to another tenancy is treated as missing.
    pub struct Tenancy {
        organization_id: Option<Id>,
        project_id: Option<Id>,
    }
}

impl Tenancy {
    pub fn admits(&self, organization_id: &Option<Id>, project_id: &Option<Id>) -> bool {
        (self.organization_id.is_none() || self.organization_id == *organization_id)
            && (self.project_id.is_none() || self.project_id == *project_id)
    }
}
