//! Only one module reads the tables of spans, so that no query can forget to hide deleted traces.

use std::fs;
use std::path::{Path, PathBuf};

const TABLES: [&str; 5] = [
    "span_rows",
    "trace_index",
    "deleted_traces",
    "model_call_rows",
    "priced_model_calls",
];
const READER: &str = "signals/spans/query/source";
/// These may name a table, to insert into it or to manage its storage, but may not select from it.
const WRITERS: [&str; 9] = [
    "domains/erasures/signals.rs",
    "signals/retention",
    "signals/storage",
    "signals/spans/block",
    "signals/spans/calls",
    "signals/spans/purge.rs",
    "signals/spans/signal.rs",
    "signals/spans/store.rs",
    "clickhouse",
];

fn rust_files(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

#[test]
fn no_other_file_reads_the_tables_of_spans() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut in_reader, mut elsewhere) = (0, Vec::new());
    for path in rust_files(&src) {
        let (text, file) = (
            fs::read_to_string(&path).unwrap(),
            path.strip_prefix(&src).unwrap(),
        );
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let code = Vec::from_iter(code.flat_map(str::split_whitespace)).join(" ");
        let is_writer = WRITERS.iter().any(|writer| file.starts_with(writer));
        for table in TABLES.into_iter().filter(|table| code.contains(table)) {
            let selects = ["FROM", "JOIN"]
                .iter()
                .any(|word| code.contains(&format!("{word} {table}")));
            if file.starts_with(READER) {
                in_reader += 1;
            } else if selects || !is_writer {
                elsewhere.push(format!("{} names {table}", file.display()));
            }
        }
    }
    assert!(in_reader >= TABLES.len(), "{READER} has moved");
    assert!(
        elsewhere.is_empty(),
        "take the FROM clause from {READER}: {elsewhere:#?}"
    );
}
