//! The list of domains. Their tables, background work, routes, description and names in the
//! settings all follow from it.

use super::{joins, operations};
use crate::api::routing::Route;
use crate::domains::{self, Registration};

type Routes = fn() -> Vec<Route>;

#[rustfmt::skip]
const DOMAINS: &[(Registration, Routes)] = &[
    (Registration::of::<domains::memory::Memory>(), super::memory::routes),
    (Registration::of::<domains::workflows::Workflows>(), super::workflows::routes),
    (Registration::of::<domains::workflow_definitions::WorkflowDefinitions>(), super::workflow_definitions::routes),
    (Registration::of::<domains::scores::Scores>(), super::scores::routes),
    (Registration::of::<domains::observability::Observability>(), super::observability::routes),
    (Registration::of::<domains::datasets::Datasets>(), super::datasets::routes),
    (Registration::of::<domains::experiments::Experiments>(), super::experiments::routes),
];

pub fn registered() -> Vec<Registration> {
    DOMAINS.iter().map(|(domain, _)| *domain).collect()
}

pub fn routes() -> Vec<Route> {
    let mut all = Vec::new();
    for (domain, routes) in DOMAINS {
        all.extend(routes().into_iter().map(|route| route.tag(domain.name)));
    }
    all.extend(joins::routes());
    all.extend(operations::routes());
    all
}
