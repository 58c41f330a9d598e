//! Logs. The guarantees that they share with the other signals are tested in `every_signal`.

mod commands;
mod ingest;
mod round_trip;
mod search;

fn data(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
