//! Writes the DDL of a table or a view for one server, for shards or for replicas.

use super::files::{DICTIONARY, DICTIONARY_BODY};
use super::parse::{self, Change, Setting, ShardKey, Table, View};
use super::versions::Step;
use crate::clickhouse::cluster::{local_name, on_cluster};
use crate::clickhouse::sql::{Sql, sql};
use crate::clickhouse::version::Version;
use crate::config::{Address, Cluster};

/// Where the statements will run.
pub struct Target<'a> {
    pub database: &'a str,
    /// The version of the oldest server.
    pub version: Version,
    pub shards: Option<Shards<'a>>,
}

pub struct Shards<'a> {
    pub cluster: &'a Cluster,
    /// The sum of the shards' weights: now, and when the database was made.
    pub weight: u32,
    pub first_weight: u32,
}

/// A replicated table also forgets a deduplication token with time, by default after an hour.
const TOKEN_SECONDS: u32 = 7 * 86_400;

/// The Keeper path that the replicas of a local table share.
pub fn keeper_path(shard: &str, database: &str, table: &str) -> String {
    format!("/clickhouse/tables/{shard}/{database}/{table}")
}

impl Target<'_> {
    pub fn step(&self, step: &Step) -> Vec<Sql> {
        let Step { table, changes, .. } = step;
        let mut statements = Vec::from_iter(step.is_new.then(|| self.create(table)));
        statements.extend(changes.iter().filter_map(|it| self.alter(table, it)));
        // The Distributed table holds no data, and copies the local table's current columns.
        statements.extend(self.shards.as_ref().map(|it| self.distributed(table, it)));
        statements
    }

    pub fn view(&self, view: &View) -> Sql {
        let mut settings = self.settings(&view.settings);
        // Users query views without our settings, so a view with subqueries must carry its own, or
        // ClickHouse would refuse it.
        if self.shards.is_some() && view.select.matches("SELECT").count() > 1 {
            settings.push("distributed_product_mode = 'global'".into());
        }
        let View {
            columns, comment, ..
        } = view;
        let (name, settings) = (self.everywhere(&view.name), clause(&settings));
        // ClickHouse qualifies the names of tables in a view, but not that of a view with parameters.
        let database = Sql::identifier(self.database);
        let select = view.select.replace("{database}", database.as_str());
        // Without the brackets, 25.8 and 26.3 cannot read a comment that follows settings.
        Sql::trusted(format!(
            "CREATE OR REPLACE VIEW {name}\n{columns}\nAS ({select}{settings})\nCOMMENT {comment}"
        ))
    }

    /// Without a login it only gives the views something to refer to.
    pub fn dictionary(&self, login: Option<&Address>) -> Sql {
        let (verb, login) = match login {
            None => ("DICTIONARY IF NOT EXISTS", sql!("")),
            Some(Address { user, password, .. }) => (
                "OR REPLACE DICTIONARY",
                sql!("USER {user} PASSWORD {password}", user, password),
            ),
        };
        let source = sql!("DB {it} {login}", it = self.database, login);
        let body = parse::statements(DICTIONARY_BODY).concat();
        let (name, body) = (
            self.everywhere(DICTIONARY),
            body.replace("{source}", source.as_str()),
        );
        Sql::trusted(format!("CREATE {verb} {name}\n{body}"))
    }

    fn create(&self, table: &Table) -> Sql {
        let (name, comment) = (self.storage(table), &table.comment);
        let (elements, keys) = (table.elements.join(",\n"), table.keys.join("\n"));
        let (engine, settings) = (self.engine(table), clause(&self.settings(&table.settings)));
        Sql::trusted(format!(
            "CREATE TABLE IF NOT EXISTS {name}\n({elements})\n\
             ENGINE = {engine}\n{keys}{settings}\nCOMMENT {comment}"
        ))
    }

    /// `None` for a setting that the server lacks.
    fn alter(&self, table: &Table, change: &Change) -> Option<Sql> {
        let command = match change {
            Change::AddColumn(column) => format!("ADD COLUMN IF NOT EXISTS {column}"),
            Change::AddIndex(index) => format!("ADD INDEX IF NOT EXISTS {index}"),
            Change::Set(setting) => format!("MODIFY SETTING {}", self.setting(setting)?),
        };
        let name = self.storage(table);
        Some(Sql::trusted(format!("ALTER TABLE {name} {command}")))
    }

    fn distributed(&self, table: &Table, shards: &Shards) -> Sql {
        let ShardKey {
            column,
            over_all_shards,
        } = &table.shard_key;
        let local = local_name(&table.name);
        // With this hash, the fewest keys change their shard when one is added.
        sql!(
            "CREATE OR REPLACE TABLE {name} AS {shape}\nENGINE = Distributed({cluster}, \
             {database}, {local}, jumpConsistentHash(cityHash64({column}), {slots}))\n\
             COMMENT {comment}",
            name = self.everywhere(&table.name),
            shape = Sql::trusted(&local),
            cluster = shards.cluster.name,
            database = self.database,
            local,
            column = Sql::trusted(column),
            slots = match over_all_shards {
                true => shards.weight,
                false => shards.first_weight,
            },
            comment = Sql::trusted(&table.comment),
        )
    }

    fn engine(&self, table: &Table) -> String {
        let (engine, own) = (&table.engine, table.engine_arguments.as_deref());
        if !self.is_replicated() {
            return own.map_or(engine.clone(), |own| format!("{engine}({own})"));
        }
        let path = keeper_path("{shard}", "{database}", "{table}");
        let own = own.map(|own| format!(", {own}")).unwrap_or_default();
        format!("Replicated{engine}('{path}', '{{replica}}'{own})")
    }

    fn settings(&self, settings: &[Setting]) -> Vec<String> {
        settings.iter().filter_map(|it| self.setting(it)).collect()
    }

    fn setting(&self, Setting { name, value }: &Setting) -> Option<String> {
        if name == "non_replicated_deduplication_window" && self.is_replicated() {
            return Some(format!(
                "replicated_deduplication_window_seconds = {TOKEN_SECONDS}, \
                 replicated_deduplication_window = {value}"
            ));
        }
        let is_known = self.version.has_setting(name);
        is_known.then(|| format!("{name} = {value}"))
    }

    fn is_replicated(&self) -> bool {
        self.shards.as_ref().is_some_and(|it| it.cluster.replicated)
    }

    fn storage(&self, table: &Table) -> Sql {
        match self.shards {
            Some(_) => self.everywhere(&local_name(&table.name)),
            None => Sql::trusted(&table.name),
        }
    }

    fn everywhere(&self, name: &str) -> Sql {
        match &self.shards {
            Some(shards) => on_cluster(shards.cluster, Sql::trusted(name)),
            None => Sql::trusted(name),
        }
    }
}

fn clause(settings: &[String]) -> String {
    match settings {
        [] => String::new(),
        _ => format!("\nSETTINGS {}", settings.join(", ")),
    }
}
