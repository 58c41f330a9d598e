//! One transaction as one journal record. `docs/state.md` describes the format.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use indexmap::IndexMap;

use super::{Row, Table, codec};
use crate::clickhouse::native::{put_string, put_varint};

const FORMAT: u8 = 1;
/// A section ends after this much, so that a huge snapshot can go as several inserts.
const SECTION_BYTES: usize = 8 << 20;

pub struct Record {
    pub epoch: u32,
    pub sections: Vec<Section>,
}

/// Rows of one table. `header` names their columns and types, so they outlast a new column.
pub struct Section {
    pub table: &'static str,
    pub header: Bytes,
    pub rows: Bytes,
}

pub fn encode(epoch: u32, rows: &[Arc<Row>]) -> Vec<Bytes> {
    let mut start = vec![FORMAT];
    start.put_u32_le(epoch);
    let mut parts = vec![Bytes::from(start)];
    let mut close = |row: &Row, data: Vec<u8>| {
        let mut head = Vec::new();
        put_string(&mut head, row.table.name.as_bytes());
        put_string(&mut head, &row.table.header);
        put_varint(&mut head, data.len() as u64);
        parts.extend([head.into(), data.into()]);
    };
    let mut open: IndexMap<&str, (&Row, Vec<u8>)> = IndexMap::new();
    for row in rows {
        let (_, data) = open.entry(row.table.name).or_insert((row, Vec::new()));
        if data.len() >= SECTION_BYTES {
            close(row, std::mem::take(data));
        }
        codec::encode(row, data);
    }
    open.into_values().for_each(|(row, data)| close(row, data));
    parts
}

/// `None` for a format or a table that this version does not know.
pub fn decode(payload: &Bytes, tables: &[&'static Table]) -> Option<Record> {
    let mut input = payload.strip_prefix(&[FORMAT])?;
    let epoch = input.try_get_u32_le().ok()?;
    let mut sections = Vec::new();
    while !input.is_empty() {
        let name = codec::take_string(&mut input)?;
        sections.push(Section {
            table: tables
                .iter()
                .find(|table| table.name.as_bytes() == name)?
                .name,
            header: payload.slice_ref(codec::take_string(&mut input)?),
            rows: payload.slice_ref(codec::take_string(&mut input)?),
        });
    }
    Some(Record { epoch, sections })
}
