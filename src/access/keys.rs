//! The keys and projects of one version of the settings.

use std::sync::Arc;

use anyhow::{Result, bail};
use foldhash::HashMap;

use crate::config::keys::Right;
use crate::config::settings::Settings;

pub type Digest = [u8; 32];

pub struct Key {
    pub name: String,
    pub rights: Vec<Right>,
    pub projects: Vec<Arc<str>>,
    /// The settings do not have its token.
    pub is_hashed: bool,
}

pub struct Keys {
    /// The time of a lookup can tell only of a token's digest, which is of no use to a guesser.
    pub by_digest: HashMap<Digest, Arc<Key>>,
    /// The default one comes first.
    pub projects: Vec<Arc<str>>,
    pub needs_token: bool,
}

impl Keys {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut by_digest = HashMap::default();
        for key in settings.all_keys() {
            let checked = Arc::new(Key {
                name: key.name.clone(),
                rights: key.rights.clone(),
                projects: key
                    .project
                    .iter()
                    .map(|name| name.as_str().into())
                    .collect(),
                is_hashed: key.token.is_none(),
            });
            if let Some(other) = by_digest.insert(key.digest()?, checked) {
                bail!(
                    "the tokens of {} and {} must differ: one key can have several rights and projects",
                    other.name,
                    key.name
                );
            }
        }
        Ok(Self {
            needs_token: !by_digest.is_empty(),
            projects: settings.project_names().map(Arc::from).collect(),
            by_digest,
        })
    }

    /// Of any project.
    pub fn grants(&self, right: Right) -> bool {
        let mut keys = self.by_digest.values();
        keys.any(|key| key.rights.contains(&right))
    }
}
