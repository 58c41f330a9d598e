//! Putting shared values back into rows that were fetched. Each chunk is fetched once.

use std::collections::BTreeSet;

use bytes::Bytes;
use clickhouse::{RowOwned, RowRead};
use foldhash::HashMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::clickhouse::{ClickHouse, Error, Query, Sql, sql};
use crate::signals::spans::block::SHARED;
use crate::support::work::sized_work;

/// Keeps each statement short.
const IDS_PER_QUERY: usize = 20_000;
/// The default of the dictionary, so that SQL shows the same.
const MISSING: &str = "\u{fffd}";

/// Keys and texts. A shared value is empty until [`shared_values`] has run.
pub type Attributes = Vec<(String, String)>;

/// Some columns of `span_rows`.
pub trait Columns: RowOwned + RowRead {
    /// Its `attributes` and `text_chunks`, if it has them.
    fn attributes(&mut self) -> Option<(&mut Attributes, &[Vec<u64>])> {
        None
    }
}

/// For `deserialize_with`.
pub fn attributes<'de, D: Deserializer<'de>>(input: D) -> Result<Attributes, D::Error> {
    let text = |(key, text): (String, Bytes)| match *text {
        [SHARED] => Ok((key, String::new())),
        _ => Ok((
            key,
            String::from_utf8(text.into()).map_err(D::Error::custom)?,
        )),
    };
    let stored = Vec::<(String, Bytes)>::deserialize(input)?;
    stored.into_iter().map(text).collect()
}

/// Fails as ClickHouse does if the values are over `most_bytes`. `select` makes a query with the
/// caller's settings.
///
/// A chunk is missing only from a span that is just expiring, or from a copy that a replay has replaced.
/// Such rows are moved to the end, so that among copies of one version a whole one comes first.
pub async fn shared_values(
    clickhouse: &ClickHouse,
    rows: &mut [impl Columns],
    most_bytes: u64,
    select: impl Fn(Sql) -> Query,
) -> Result<(), Error> {
    let uses = Vec::from_iter(rows.iter_mut().flat_map(ids_of));
    if uses.is_empty() {
        return Ok(());
    }
    let distinct = Vec::from_iter(BTreeSet::from_iter(&uses));
    let (mut chunks, mut bytes) = (HashMap::<u64, String>::default(), 0);
    for ids in distinct.chunks(IDS_PER_QUERY) {
        let query = sql!(
            "SELECT id, left(text, length(text) - overlap) FROM text_rows PREWHERE id IN {ids}",
            ids
        );
        chunks.extend(clickhouse.fetch::<(u64, String)>(select(query)).await?);
        bytes = uses
            .iter()
            .filter_map(|id| chunks.get(id))
            .map(String::len)
            .sum();
        if bytes as u64 > most_bytes {
            return Err(Error::result_too_large());
        }
    }
    let text_of = |id: &u64| chunks.get(id).map_or(MISSING, String::as_str);
    sized_work(bytes, || {
        for (attributes, lists) in rows.iter_mut().filter_map(Columns::attributes) {
            for ((_, text), ids) in attributes.iter_mut().zip(lists) {
                if !ids.is_empty() {
                    *text = Vec::from_iter(ids.iter().map(text_of)).concat();
                }
            }
        }
    });
    if chunks.len() < distinct.len() {
        tracing::warn!(
            missing = distinct.len() - chunks.len(),
            "text_rows lacks chunks of a span"
        );
        let lacks = Vec::from_iter(
            rows.iter_mut()
                .map(|row| ids_of(row).iter().any(|id| !chunks.contains_key(id))),
        );
        let whole = (0..rows.len()).filter(|at| !lacks[*at]);
        for (to, from) in Vec::from_iter(whole).into_iter().enumerate() {
            rows.swap(to, from);
        }
    }
    Ok(())
}

fn ids_of(row: &mut impl Columns) -> Vec<u64> {
    row.attributes()
        .map_or(Vec::new(), |(_, lists)| lists.concat())
}
