//! Projects, and the settings that each runs with.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Deserialize;

use super::address::DEFAULT_DATABASE;
use super::location::Location;
use super::settings::{Keep, Settings};
use super::spelling;

pub const DEFAULT_PROJECT: &str = "default";
/// In the data folder. It has a folder for each project but the default one.
pub const PROJECTS_DIR: &str = "projects";

const MAX_PROJECTS: usize = 1000;
const MAX_NAME_LEN: usize = 48;
const OF_CLICKHOUSE: [&str; 2] = ["system", "information_schema"];

/// What a project has in place of the top-level settings, or for lists in addition to them.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    database: Option<String>,
    span_retention_days: Option<u32>,
    log_retention_days: Option<u32>,
    metric_retention_days: Option<u32>,
    pub keep: Vec<Keep>,
    max_ingest_rate: Option<ByteSize>,
    journal_budget: Option<ByteSize>,
    #[serde(deserialize_with = "spelling::keys")]
    drop_attributes: Vec<String>,
    #[serde(deserialize_with = "spelling::keys")]
    mask_attributes: Vec<String>,
}

/// It names a folder, a ClickHouse user and a label.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    ensure!(
        (1..=MAX_NAME_LEN).contains(&name.len()) && name.chars().all(is_plain),
        "the project {name:?} must be named with up to {MAX_NAME_LEN} of a-z, 0-9, - and _"
    );
    Ok(())
}

/// From the data folder.
pub fn project_dir(name: &str) -> PathBuf {
    match name {
        DEFAULT_PROJECT => PathBuf::new(),
        _ => [PROJECTS_DIR, name].iter().collect(),
    }
}

impl Settings {
    /// The default one comes first.
    pub fn project_names(&self) -> impl Iterator<Item = &str> {
        let named = self.projects.keys().map(String::as_str);
        std::iter::once(DEFAULT_PROJECT).chain(named.filter(|name| *name != DEFAULT_PROJECT))
    }

    /// The project's database on the default backend.
    pub fn database_of(&self, project: &str) -> String {
        if project == DEFAULT_PROJECT {
            let external = self.clickhouse_url.as_ref().map(Location::database);
            return external.unwrap_or(DEFAULT_DATABASE).to_owned();
        }
        let named = self
            .projects
            .get(project)
            .and_then(|it| it.database.clone());
        named.unwrap_or_else(|| suffixed(DEFAULT_DATABASE, project))
    }

    /// What that project's parts run with.
    pub fn for_project(&self, name: &str) -> Self {
        let own = self.projects.get(name).cloned().unwrap_or_default();
        let mut it = self.clone();
        it.span_retention_days = own.span_retention_days.unwrap_or(it.span_retention_days);
        it.log_retention_days = own.log_retention_days.unwrap_or(it.log_retention_days);
        it.metric_retention_days = own
            .metric_retention_days
            .unwrap_or(it.metric_retention_days);
        it.max_ingest_rate = own.max_ingest_rate.unwrap_or(it.max_ingest_rate);
        it.journal_budget = own.journal_budget.unwrap_or(it.journal_budget);
        it.keep.extend(own.keep);
        it.drop_attributes.extend(own.drop_attributes);
        it.mask_attributes.extend(own.mask_attributes);
        let keys = self.all_keys().into_iter();
        let keys = keys.filter(|key| key.project.iter().any(|project| project == name));
        it.secrets = keys.filter_map(|key| key.token).collect();
        (it.projects, it.keys) = Default::default();
        if name != DEFAULT_PROJECT {
            let database = self.database_of(name);
            it.clickhouse_url = it.clickhouse_url.map(|url| url.with_database(&database));
            for location in it.backends.values_mut() {
                *location = location.with_database(&suffixed(location.database(), name));
            }
        }
        it
    }

    pub(super) fn check_projects(&self) -> Result<()> {
        ensure!(
            self.projects.len() <= MAX_PROJECTS,
            "projects has more than {MAX_PROJECTS} entries"
        );
        for (name, project) in &self.projects {
            check_name(name)?;
            check_database(name, project)?;
            let checked = self.for_project(name).check_values();
            checked.with_context(|| format!("in projects.{name}"))?;
        }
        self.check_apart()
    }

    fn check_apart(&self) -> Result<()> {
        let mut taken = Vec::<(&str, Option<Location>, String)>::new();
        for name in self.project_names() {
            let own = self.for_project(name);
            let others = own.backends.into_values();
            let others = others.map(|it| (it.database().to_owned(), Some(it)));
            for (database, location) in others.chain([(self.database_of(name), own.clickhouse_url)])
            {
                for (other, place, _) in taken.iter().filter(|it| it.0 != name && it.2 == database)
                {
                    let is_shared = match (place, &location) {
                        (Some(place), Some(location)) => place.overlaps(location),
                        (place, location) => place.is_none() && location.is_none(),
                    };
                    ensure!(
                        !is_shared,
                        "the projects {other} and {name} would share the database {database}"
                    );
                }
                taken.push((name, location, database));
            }
        }
        Ok(())
    }
}

fn suffixed(database: &str, project: &str) -> String {
    format!("{database}_{}", project.replace('-', "_"))
}

fn check_database(name: &str, project: &Project) -> Result<()> {
    let Some(database) = &project.database else {
        return Ok(());
    };
    ensure!(
        name != DEFAULT_PROJECT,
        "projects.default cannot name a database: it has that of clickhouse_url"
    );
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_free = !OF_CLICKHOUSE.contains(&&*database.to_lowercase());
    ensure!(
        !database.is_empty() && database.chars().all(is_plain) && is_free,
        "projects.{name}.database must be made of letters, digits and _, and not be one of ClickHouse's own"
    );
    Ok(())
}
