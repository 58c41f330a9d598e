//! Composite routing: the backend that each of the seven domains is sent to.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::location::Location;

pub const DEFAULT_BACKEND: &str = "default";
pub const OBSERVABILITY: &str = "observability";
const OFF: &str = "off";

/// As Mastra spells them.
pub const DOMAINS: [&str; 7] = [
    "memory",
    "workflows",
    "workflowDefinitions",
    "scores",
    OBSERVABILITY,
    "datasets",
    "experiments",
];

#[derive(Clone, Deserialize)]
pub struct Routing(BTreeMap<String, String>);

/// Twice the number of domains leaves room for those whose journals are still being stored.
pub const MAX_BACKENDS: usize = 14;

impl Routing {
    /// `None` if the domain is off.
    pub fn backend(&self, domain: &str) -> Option<&str> {
        self.0
            .get(domain)
            .map(String::as_str)
            .filter(|backend| *backend != OFF)
    }

    pub fn check(&self, backends: &BTreeMap<String, Location>) -> Result<()> {
        ensure!(
            backends.len() <= MAX_BACKENDS,
            "backends has more than {MAX_BACKENDS} entries"
        );
        for name in backends.keys() {
            // It names the folder of the backend's journal.
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
            ensure!(
                !name.is_empty() && name.chars().all(plain),
                "backends.{name} must be named with a-z, 0-9, - and _"
            );
            ensure!(
                name != OFF && name != DEFAULT_BACKEND,
                "backends.{name} is a reserved name"
            );
        }
        for (domain, backend) in &self.0 {
            ensure!(
                DOMAINS.contains(&&**domain),
                "domains.{domain} is not one of {}",
                DOMAINS.join(", ")
            );
            ensure!(
                backends.contains_key(backend) || backend == OFF || backend == DEFAULT_BACKEND,
                "domains.{domain} is {backend:?}, which is not \"default\", \"off\" or in [backends]"
            );
        }
        Ok(())
    }
}
