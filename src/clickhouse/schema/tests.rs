use super::files::{MIGRATIONS, VIEWS};
use super::*;
use crate::clickhouse::version::Version;
use crate::config::Cluster;

const CREATE: &str = "CREATE TABLE IF NOT EXISTS pets
(
    name String,
    -- A comment;
    id String
)
ENGINE = ReplacingMergeTree(age)
ORDER BY id
SHARD BY id
SETTINGS auto_statistics_types = '',
    non_replicated_deduplication_window = 9
COMMENT 'Pets';";

const ALTER: &str = "ALTER TABLE pets
    ADD COLUMN IF NOT EXISTS legs UInt8,
    MODIFY SETTING auto_statistics_types = 'minmax';";

/// What follows the built-in schema and `applied` of `files`, on ClickHouse 25.8. A cluster began
/// with two shards, and has three.
fn ddl(replicated: Option<bool>, files: &[&str], applied: u32) -> Vec<String> {
    let mut schema = Schema::built_in().unwrap();
    let from = schema.version() + applied;
    for file in files {
        schema.add_migration("pets", file).unwrap();
    }
    let cluster = replicated.map(|replicated| Cluster {
        name: "main".into(),
        replicated,
    });
    let target = Target {
        database: "db",
        version: Version(25, 8),
        shards: cluster.as_ref().map(|cluster| Shards {
            cluster,
            weight: 3,
            first_weight: 2,
        }),
    };
    let steps = schema.steps(from, schema.version()).unwrap();
    let statements = steps.iter().flat_map(|step| target.step(step));
    let one_line = statements.map(|sql| sql.as_str().replace('\n', " "));
    one_line.collect()
}

#[test]
fn one_server_gets_only_the_settings_that_it_has() {
    assert_eq!(
        ddl(None, &[CREATE], 0),
        ["CREATE TABLE IF NOT EXISTS pets (name String, id String) \
             ENGINE = ReplacingMergeTree(age) ORDER BY id \
             SETTINGS non_replicated_deduplication_window = 9 COMMENT 'Pets'"]
    );
}

#[test]
fn a_replica_is_made_in_the_latest_shape_and_an_older_table_is_altered_to_it() {
    let create = "CREATE TABLE IF NOT EXISTS pets_local ON CLUSTER 'main' \
        (name String, id String, legs UInt8) ENGINE = ReplicatedReplacingMergeTree(\
        '/clickhouse/tables/{shard}/{database}/{table}', '{replica}', age) ORDER BY id SETTINGS \
        replicated_deduplication_window_seconds = 604800, replicated_deduplication_window = 9 \
        COMMENT 'Pets'";
    let alter = "ALTER TABLE pets_local ON CLUSTER 'main' ADD COLUMN IF NOT EXISTS legs UInt8";
    let distributed = "CREATE OR REPLACE TABLE pets ON CLUSTER 'main' AS pets_local ENGINE = \
        Distributed('main', 'db', 'pets_local', jumpConsistentHash(cityHash64(id), 2)) \
        COMMENT 'Pets'";
    let files = [CREATE, ALTER];
    assert_eq!(ddl(Some(true), &files, 0), [create, alter, distributed]);
    assert_eq!(ddl(Some(true), &files, 1), [alter, distributed]);
    assert!(ddl(Some(true), &files, 2).is_empty());
}

#[test]
fn only_a_table_that_says_so_moves_on_to_an_added_shard() {
    let spreading = CREATE.replace("SHARD BY id", "SHARD BY id OVER ALL SHARDS");
    assert!(ddl(Some(false), &[&spreading], 0)[1].contains("(cityHash64(id), 3)"));
}

#[test]
fn a_statement_that_has_no_form_for_a_cluster_or_cannot_be_repeated_is_refused() {
    for file in [
        &CREATE.replace("SHARD BY id\n", ""),
        "ALTER TABLE pets\n    ADD COLUMN name String;",
        "DROP TABLE pets;",
    ] {
        let added = Schema::built_in().unwrap().add_migration("pets", file);
        assert!(added.is_err(), "{file}");
    }
}

#[test]
fn every_table_is_sharded_by_a_part_of_its_key_and_remembers_tokens() {
    let schema = Schema::built_in().unwrap();
    for step in schema.steps(0, schema.version()).unwrap() {
        let table = step.table;
        let key = table.keys.iter().find(|key| key.starts_with("ORDER BY"));
        let words = |text: &'_ str| {
            let words = text.split([' ', '(', ')', ',']).filter(|it| !it.is_empty());
            Vec::from_iter(words.map(str::to_owned))
        };
        let (key, shard_key) = (words(key.unwrap()), words(&table.shard_key.column));
        let is_in_key = shard_key.iter().any(|word| key.contains(word));
        let mut settings = table.settings.iter();
        let has_window = settings.any(|it| it.name == "non_replicated_deduplication_window");
        assert!(is_in_key && has_window, "{}", table.name);
    }
}

#[test]
fn every_file_is_listed_and_migrations_are_numbered_in_order() {
    for (folder, listed) in [("schema", MIGRATIONS), ("schema/views", VIEWS)] {
        let entries = std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR")));
        for entry in entries.unwrap() {
            let file = entry.unwrap().file_name().into_string().unwrap();
            let is_listed = |stem| listed.iter().any(|(name, _)| *name == stem);
            assert!(file.strip_suffix(".sql").is_none_or(is_listed), "{file}");
        }
    }
    for (version, (name, _)) in (1..).zip(MIGRATIONS) {
        assert!(name.starts_with(&format!("{version:04}_")), "{name}");
    }
}
