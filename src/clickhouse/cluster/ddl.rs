//! Turns the statements of `schema/`, which are written for one server, into a cluster's.

use super::super::{Error, literal};
use super::layout::Layout;
use super::local_name;
use crate::config::Cluster;

const CREATE_TABLE: &str = "CREATE TABLE IF NOT EXISTS ";
const CREATE_VIEW: [&str; 2] = ["CREATE OR REPLACE VIEW ", "CREATE VIEW IF NOT EXISTS "];

pub struct Translator<'a> {
    pub cluster: &'a Cluster,
    pub database: &'a str,
    pub layout: &'a Layout,
}

impl Translator<'_> {
    pub fn translate(&self, statement: &str) -> Result<Vec<String>, Error> {
        let statement = statement.trim();
        let translated = match statement.strip_prefix(CREATE_TABLE) {
            Some(definition) => self.tables(definition).map(Vec::from),
            None => self.view(statement).map(|view| vec![view]),
        };
        translated.ok_or_else(|| {
            let start = statement.lines().next().unwrap_or_default();
            Error::Unfit(format!("this has no form for a cluster: {start}"))
        })
    }

    fn view(&self, statement: &str) -> Option<String> {
        let create = CREATE_VIEW.iter().find(|it| statement.starts_with(*it))?;
        let (name, rest) = statement[create.len()..].split_once('\n')?;
        let (select, comment) = rest.rsplit_once("\nCOMMENT ")?;
        // People query views without our settings, and ClickHouse would refuse their subqueries.
        let global = match select.lines().last()?.starts_with("SETTINGS ") {
            true => ", distributed_product_mode = 'global'",
            false if select.contains("IN (") => "\nSETTINGS distributed_product_mode = 'global'",
            false => "",
        };
        let name = self.cluster.target(name);
        Some(format!(
            "{create}{name}\n{select}{global}\nCOMMENT {comment}"
        ))
    }

    fn tables(&self, definition: &str) -> Option<[String; 2]> {
        let (name, body) = definition.split_once('\n')?;
        let local = local_name(name);
        let (_, comment) = body.rsplit_once("\nCOMMENT ")?;
        let key = self.sharding_key(first_column(body)?);
        let body = match self.cluster.replicated {
            true => replicated(body)?,
            false => body.to_owned(),
        };
        let (cluster, database) = (self.cluster, literal(self.database));
        Some([
            format!("{CREATE_TABLE}{}\n{body}", cluster.target(&local)),
            format!(
                "CREATE OR REPLACE TABLE {} AS {local}\n\
                 ENGINE = Distributed('{}', {database}, '{local}', {key})\n\
                 COMMENT {comment}",
                cluster.target(name),
                cluster.name,
            ),
        ])
    }

    /// `FINAL` works within a shard, so all versions of a row must lie on one: only traces, which
    /// are soon complete, move on to shards that are added. With this hash, the fewest of
    /// them change their shard.
    fn sharding_key(&self, column: &str) -> String {
        let slots = match column {
            "trace_id" => self.layout.weights.iter().sum(),
            _ => self.layout.first_weight,
        };
        format!("jumpConsistentHash(cityHash64({column}), {slots})")
    }
}

/// A table is sharded by it, so it must be part of the table's `ORDER BY`.
fn first_column(body: &str) -> Option<&str> {
    let mut lines = body.strip_prefix('(')?.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with("--"))?;
    first.split(' ').next()
}

fn replicated(body: &str) -> Option<String> {
    let (columns, rest) = body.split_once("\nENGINE = ")?;
    let (engine, rest) = rest.split_once('\n')?;
    let (engine, version) = match engine.split_once('(') {
        Some((engine, version)) => (engine, format!(", {version}")),
        None => (engine, ")".to_owned()),
    };
    // A token is also forgotten with time, by default after an hour.
    let window =
        "replicated_deduplication_window_seconds = 604800, replicated_deduplication_window";
    let rest = rest.replace("non_replicated_deduplication_window", window);
    let place = "'/clickhouse/tables/{shard}/{database}/{table}', '{replica}'";
    Some(format!(
        "{columns}\nENGINE = Replicated{engine}({place}{version}\n{rest}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clickhouse::migrate::{MIGRATIONS, statements};

    const TABLE: &str = "CREATE TABLE IF NOT EXISTS pets
(
    id String
)
ENGINE = ReplacingMergeTree(age)
ORDER BY id
SETTINGS non_replicated_deduplication_window = 9
COMMENT 'Pets'";

    /// For a cluster that began with two shards and has three.
    fn translate(replicated: bool, statement: &str) -> Result<Vec<String>, Error> {
        let name = "main".into();
        let cluster = &Cluster { name, replicated };
        let layout = &Layout {
            first_weight: 2,
            ..Layout::new(cluster, vec![1, 1, 1])
        };
        let database = "db";
        Translator {
            cluster,
            database,
            layout,
        }
        .translate(statement)
    }

    #[test]
    fn a_table_becomes_a_replicated_and_a_distributed_one() {
        let local = "CREATE TABLE IF NOT EXISTS pets_local ON CLUSTER 'main'
(
    id String
)
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}', age)
ORDER BY id
SETTINGS replicated_deduplication_window_seconds = 604800, replicated_deduplication_window = 9
COMMENT 'Pets'";
        let distributed = "CREATE OR REPLACE TABLE pets ON CLUSTER 'main' AS pets_local
ENGINE = Distributed('main', 'db', 'pets_local', jumpConsistentHash(cityHash64(id), 2))
COMMENT 'Pets'";
        assert_eq!(translate(true, TABLE).unwrap(), [local, distributed]);
    }

    #[test]
    fn only_traces_move_on_to_an_added_shard() {
        let tables = translate(false, &TABLE.replace("id", "trace_id")).unwrap();
        assert!(tables[1].contains("(cityHash64(trace_id), 3)"));
    }

    #[test]
    fn a_statement_of_another_kind_is_refused() {
        assert!(translate(false, "ALTER TABLE pets\nADD COLUMN name String").is_err());
    }

    #[test]
    fn every_table_is_sharded_by_a_part_of_its_key_and_remembers_tokens() {
        for statement in MIGRATIONS.iter().flat_map(|(_, file)| statements(file)) {
            let translated = translate(true, statement).unwrap();
            let [local, _] = &translated[..] else {
                continue;
            };
            let column = first_column(local.split_once('\n').unwrap().1).unwrap();
            let key = local.lines().find(|line| line.starts_with("ORDER BY"));
            let mut key = key.unwrap().split([' ', '(', ')', ',']);
            assert!(key.any(|part| part == column), "{local}");
            assert!(
                local.contains(" replicated_deduplication_window ="),
                "{local}"
            );
        }
    }
}
