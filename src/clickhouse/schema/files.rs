//! The files of `schema/`, which are compiled in.

macro_rules! files {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../", $folder, $name, ".sql")))),*]
    };
}

/// The migrations. A file's number is the schema's version after it. Never change what a released
/// file does to a table.
pub const MIGRATIONS: &[(&str, &str)] = files!["schema/":
    "0001_spans",
    "0002_span_views",
    "0003_state",
    "0004_memory",
    "0005_workflows",
    "0006_scores",
    "0007_datasets",
    "0008_experiments",
    "0009_observational_memory",
    "0010_portable_views",
    "0011_model_calls",
    "0012_logs",
    "0013_metrics",
    "0014_nested_keys",
    "0015_shared_text",
    "0016_summaries",
    "0017_documents",
    "0018_vectors",
    "0019_run_owners",
    "0020_knowledge",
    "0021_observability",
    "0022_erasures",
];

/// The name and the definition of the one dictionary, which views read.
pub const DICTIONARY: &str = "text_by_id";
pub const DICTIONARY_BODY: &str = include_str!("../../../schema/dictionaries/text_by_id.sql");

/// The current views, each listed after those that it reads. All are recreated after any migration,
/// so a change to one needs a new migration, even an empty one.
pub const VIEWS: &[(&str, &str)] = files!["schema/views/":
    "spans",
    "usage",
    "logs",
    "metrics",
    "memory",
    "workflows",
    "scores",
    "datasets",
    "experiments",
    "observational_memory",
    "editor",
    "documents",
    "observability",
    "knowledge",
    "vectors",
];
