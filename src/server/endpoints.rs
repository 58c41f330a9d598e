//! `endpoints.json`: where a running server is, for the command line and for scripts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::Address;
use crate::config::projects::DEFAULT_PROJECT;
use crate::config::settings::Settings;
use crate::engine::Engine;
use crate::support::files;

pub const FILE_NAME: &str = "endpoints.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoints {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otlp_grpc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otlp_http: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    /// The file of the certificate that the three addresses present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_cert: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clickhouse: Option<SqlEndpoint>,
    /// The embedded ClickHouse's reader of each project but the default one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub projects: BTreeMap<String, SqlEndpoint>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SqlEndpoint {
    pub url: String,
    pub native_port: u16,
    pub database: String,
    pub user: String,
    pub password: String,
}

impl SqlEndpoint {
    pub fn new(login: &Address, engine: &Engine) -> Self {
        Self {
            url: login.url.as_str().trim_end_matches('/').to_owned(),
            native_port: engine.native_port,
            database: login.database.clone(),
            user: login.user.clone(),
            password: login.password.clone(),
        }
    }

    pub fn into_address(self) -> Result<Address> {
        Ok(Address {
            url: self.url.parse()?,
            database: self.database,
            user: self.user,
            password: self.password,
            dictionary_login: None,
        })
    }
}

impl Endpoints {
    pub fn set_readers(&mut self, engine: &Engine, settings: &Settings) {
        let reader = |name| SqlEndpoint::new(&engine.reader(name, settings), engine);
        let readers = settings
            .project_names()
            .map(|name| (name.to_owned(), reader(name)));
        self.projects = readers.collect();
        self.clickhouse = self.projects.remove(DEFAULT_PROJECT);
    }

    pub fn write(&self, data_dir: &Path) -> Result<()> {
        let path = data_dir.join(FILE_NAME);
        files::write_atomically(&path, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join(FILE_NAME);
        let read = || Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().map_err(|error: anyhow::Error| error.context(path.display().to_string()))
    }
}
