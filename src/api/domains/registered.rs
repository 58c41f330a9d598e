//! The list of domains. Their tables, background work, routes, description and names in the
//! settings all follow from it.

use super::{documents, joins, operations};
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
    (Registration::of::<domains::vectors::Vectors>(), super::vectors::routes),
    (Registration::of::<domains::erasures::Erasures>(), super::erasures::routes),
];

/// The domains that are collections of documents. Each collection has a view of its name in snake
/// case, but for `knowledgeRevisions`, whose one document only orders the changes.
const COLLECTIONS: &[(&str, &[&str])] = &[
    ("agents", &["agents", "agentVersions"]),
    ("backgroundTasks", &["backgroundTasks"]),
    ("blobs", &["blobs"]),
    ("channels", &["channelInstallations", "channelConfigs"]),
    ("favorites", &["favorites"]),
    ("harness", &["harnessSessions"]),
    (
        "knowledge",
        &[
            "knowledgePages",
            "knowledgeNotes",
            "knowledgePins",
            "knowledgeLinks",
            "knowledgeActivity",
            "knowledgeRevisions",
        ],
    ),
    ("mcpClients", &["mcpClients", "mcpClientVersions"]),
    ("mcpServers", &["mcpServers", "mcpServerVersions"]),
    ("notifications", &["notifications"]),
    ("promptBlocks", &["promptBlocks", "promptBlockVersions"]),
    ("schedules", &["schedules", "scheduleTriggers"]),
    (
        "scorerDefinitions",
        &["scorerDefinitions", "scorerDefinitionVersions"],
    ),
    ("skills", &["skills", "skillVersions"]),
    ("threadState", &["threadStates"]),
    ("toolProviderConnections", &["toolProviderConnections"]),
    ("workspaces", &["workspaces", "workspaceVersions"]),
];

pub fn registered() -> Vec<Registration> {
    let with_rules = DOMAINS.iter().map(|(domain, _)| *domain);
    let plain = COLLECTIONS.iter();
    let plain = plain.map(|(name, collections)| Registration::of_documents(name, collections));
    with_rules.chain(plain).collect()
}

pub fn routes() -> Vec<Route> {
    let mut all = Vec::new();
    for (domain, routes) in DOMAINS {
        all.extend(routes().into_iter().map(|route| route.tag(domain.name)));
    }
    all.extend(super::observability_events::routes());
    all.extend(documents::routes());
    all.extend(joins::routes());
    all.extend(operations::routes());
    all
}
