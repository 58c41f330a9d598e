//! Composite routing: the backend that each of the seven domains is sent to.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::location::Location;
use super::spelling;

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
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Routing(BTreeMap<String, String>);

/// Takes `Memory = "OFF"` and `workflow_definitions` too.
impl TryFrom<BTreeMap<String, String>> for Routing {
    type Error = String;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        // The defaults name every domain, so another spelling of it has to come later and win.
        let (exact, others): (Vec<_>, Vec<_>) = written
            .iter()
            .partition(|(name, _)| DOMAINS.contains(&name.as_str()));
        let mut routes = BTreeMap::new();
        for (name, backend) in exact.into_iter().chain(others) {
            let letters = spelling::trim(name).replace(['_', '-'], "");
            let domain = DOMAINS.iter().find(|it| it.eq_ignore_ascii_case(&letters));
            let domain = domain.map_or(name.as_str(), |domain| domain);
            let earlier = routes.insert(domain.to_owned(), spelling::trim(backend).to_lowercase());
            if earlier.is_some_and(|earlier| earlier != DEFAULT_BACKEND) {
                return Err(format!("domains.{domain} is set twice, once as {name}"));
            }
        }
        Ok(Self(routes))
    }
}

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
