//! Composite routing: the backend that each domain is sent to.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::location::Location;
use super::spelling;

pub const DEFAULT_BACKEND: &str = "default";
pub const OBSERVABILITY: &str = "observability";
const OFF: &str = "off";

/// Each backend has a journal, and a thread for it.
const MAX_BACKENDS: usize = 14;

/// Maps each domain's normalised name ([`letters`]) to its name as written, and its backend.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Routing(BTreeMap<String, (String, String)>);

/// Makes `workflowDefinitions` and `Workflow_definitions` the same name.
fn letters(domain: &str) -> String {
    spelling::trim(domain)
        .replace(['_', '-'], "")
        .to_lowercase()
}

impl TryFrom<BTreeMap<String, String>> for Routing {
    type Error = String;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        let mut routes = BTreeMap::new();
        for (name, backend) in written {
            let route = (name.clone(), spelling::trim(&backend).to_lowercase());
            if let Some((other, _)) = routes.insert(letters(&name), route) {
                return Err(format!("domains.{name} is set twice, once as {other}"));
            }
        }
        Ok(Self(routes))
    }
}

impl Routing {
    /// `None` if the domain is off.
    pub fn backend(&self, domain: &str) -> Option<&str> {
        let route = self.0.get(&letters(domain));
        let backend = route.map_or(DEFAULT_BACKEND, |(_, backend)| backend);
        (backend != OFF).then_some(backend)
    }

    /// `config` does not know which domains exist, so the caller passes their names.
    pub fn check_domains(&self, known: &[&str]) -> Result<()> {
        for (key, (name, _)) in &self.0 {
            ensure!(
                known.iter().any(|known| letters(known) == *key),
                "domains.{name} is not one of {}",
                known.join(", ")
            );
        }
        Ok(())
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
        for (domain, backend) in self.0.values() {
            ensure!(
                backends.contains_key(backend) || backend == OFF || backend == DEFAULT_BACKEND,
                "domains.{domain} is {backend:?}, which is not \"default\", \"off\" or in [backends]"
            );
        }
        Ok(())
    }
}
