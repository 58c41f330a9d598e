//! One transaction as one entry of the journal. `docs/state.md` describes the format.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use indexmap::IndexMap;

use super::record::codec;
use super::record::row::Row;
use super::record::table::Table;
use super::record::value::take_string;
use crate::clickhouse::native::{put_string, put_varint};

const FORMAT: u8 = 1;
/// A section ends after this much, so that a huge snapshot can go as several inserts.
const SECTION_BYTES: usize = 8 << 20;

pub struct Entry {
    pub epoch: u32,
    pub sections: Vec<Section>,
}

/// Rows of one table. `header` names their columns and types, so they can still be inserted after a
/// migration adds a column.
pub struct Section {
    pub table: &'static str,
    pub header: Bytes,
    pub rows: Bytes,
}

pub fn encode(epoch: u32, rows: &[Arc<dyn Row>]) -> Vec<Bytes> {
    let mut start = vec![FORMAT];
    start.put_u32_le(epoch);
    let mut parts = vec![Bytes::from(start)];
    let mut close = |table: &Table, data: Vec<u8>| {
        let mut head = Vec::new();
        put_string(&mut head, table.name.as_bytes());
        put_string(&mut head, &codec::header(table));
        put_varint(&mut head, data.len() as u64);
        parts.extend([head.into(), data.into()]);
    };
    let mut open: IndexMap<&str, (&Table, Vec<u8>)> = IndexMap::new();
    for row in rows {
        let table = row.table();
        let (_, data) = open.entry(table.name).or_insert((table, Vec::new()));
        if data.len() >= SECTION_BYTES {
            close(table, std::mem::take(data));
        }
        codec::encode(&**row, data);
    }
    open.into_values()
        .for_each(|(table, data)| close(table, data));
    parts
}

/// `None` for a format or a table that this version does not know.
pub fn decode(payload: &Bytes, tables: &[&'static Table]) -> Option<Entry> {
    let mut input = payload.strip_prefix(&[FORMAT])?;
    let epoch = input.try_get_u32_le().ok()?;
    let mut sections = Vec::new();
    while !input.is_empty() {
        let name = take_string(&mut input)?;
        sections.push(Section {
            table: tables
                .iter()
                .find(|table| table.name.as_bytes() == name)?
                .name,
            header: payload.slice_ref(take_string(&mut input)?),
            rows: payload.slice_ref(take_string(&mut input)?),
        });
    }
    Some(Entry { epoch, sections })
}
