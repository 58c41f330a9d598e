//! What the shared write path needs to know of one signal.

use super::entry::Entry;
use super::growth::Outgrown;
use super::piece::Piece;
use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;
use crate::wire::{Protocol, Request};

pub trait Signal: Send + Sync + 'static {
    /// Its OTLP messages and paths.
    type Protocol: Protocol;
    /// What the encoder makes, and [`Self::insert`] takes.
    type Rows: Send + 'static;

    /// Names its journal's folder and its metrics, as in `spanhouse_spans_stored_total`.
    const NAME: &'static str;
    /// In the data folder. It must begin with `set-aside`, by which a restore knows it.
    const DEAD_LETTER_DIR: &'static str;
    /// The tables that are partitioned by `received_day`, in the order in which retention drops them.
    const EXPIRING_TABLES: &'static [&'static str];
    /// Its own kinds of entry whose body is a request.
    const REQUEST_KINDS: &'static [u8] = &[];
    /// Whether an item that came over OTLP belongs to the trace that it names.
    const ITEMS_HAVE_TRACES: bool = true;
    /// Whether an item's key is its request's hash and its place there.
    const ITEMS_ARE_KNOWN_BY_PLACE: bool = false;

    /// How many days are kept before today, or 0 for all.
    fn retention_days(settings: &Settings) -> u32;

    /// Takes over new rules for masking.
    fn reconfigure(&self, _: &Settings) {}

    /// Removes from a checked request what must not reach the journal, such as secrets.
    fn screen(&self, request: Request) -> Result<Request, Outgrown>;

    /// Encodes the first piece of a batch, in about `piece_bytes` of memory. `token` is the
    /// entries' deduplication token, so the same entries must always give the same pieces. On an
    /// error or a panic, the writer finds the entry that causes it and makes that a dead letter.
    fn encode(
        &self,
        entries: Vec<Entry>,
        token: String,
        piece_bytes: usize,
    ) -> anyhow::Result<Piece<Self::Rows>>;

    /// Retries until ClickHouse has the rows, or has refused them for good.
    fn insert(
        &self,
        clickhouse: &ClickHouse,
        rows: Self::Rows,
    ) -> impl Future<Output = Result<(), clickhouse::Error>> + Send;
}
