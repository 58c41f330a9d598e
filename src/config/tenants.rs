//! Projects and keys taken together: what each project runs with, and what must hold between them.

use anyhow::{Context, Result, ensure};

use super::address::DEFAULT_DATABASE;
use super::keys::{Key, Right, check_key_name, default_project};
use super::location::Location;
use super::projects::{DEFAULT_PROJECT, Project, check_name};
use super::settings::Settings;

const MAX_PROJECTS: usize = 1000;
const OF_CLICKHOUSE: [&str; 2] = ["system", "information_schema"];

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

    /// The three tokens are keys of the default project, each named after its setting.
    pub fn all_keys(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        for (name, token, rights) in [
            ("ingest_token", &self.ingest_token, &[Right::Ingest][..]),
            ("read_token", &self.read_token, &[Right::Read]),
            ("api_token", &self.api_token, &Right::ALL),
        ] {
            keys.extend(token.clone().map(|token| Key {
                name: name.to_owned(),
                project: default_project(),
                rights: rights.to_vec(),
                token: Some(token),
                token_sha256: None,
            }));
        }
        keys.extend(self.keys.iter().cloned());
        keys
    }

    pub(super) fn check_keys(&self) -> Result<()> {
        for Key {
            name,
            project,
            rights,
            ..
        } in &self.keys
        {
            check_key_name(name)?;
            ensure!(!rights.is_empty(), "the key {name} has no rights");
            ensure!(!project.is_empty(), "the key {name} has no project");
            for project in project {
                ensure!(
                    self.project_names().any(|known| known == project),
                    "the key {name} is for the project {project:?}, but there is no [projects.{project}]"
                );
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
