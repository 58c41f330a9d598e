//! Rows in ClickHouse's RowBinary format, which is also how the journal holds them.

use bytes::{Buf, BufMut};

use super::row::{Record, Row};
use super::table::{Column, Table};
use super::value::Kind;
use crate::clickhouse::native::{put_string, put_varint};

/// Every table ends with these.
const META_COLUMNS: [(&str, &str); 3] = [
    ("row_sequence", "UInt64"),
    ("row_version", "UInt64"),
    ("row_deleted", "Bool"),
];

fn column_type(column: &Column) -> String {
    let plain = match column.kind {
        Kind::Time => "DateTime64(3, 'UTC')",
        Kind::Count => "Int64",
        Kind::Number => "Float64",
        Kind::Flag => "Bool",
        Kind::Floats => "Array(Float32)",
        _ => "String",
    };
    match column.required {
        true => plain.to_owned(),
        false => format!("Nullable({plain})"),
    }
}

/// What RowBinaryWithNamesAndTypes puts before the rows.
pub fn header(table: &Table) -> Vec<u8> {
    let own = table.columns.iter().map(|c| (c.name, column_type(c)));
    let columns = own.chain(META_COLUMNS.map(|(name, kind)| (name, kind.to_owned())));
    let (mut names, mut types) = (Vec::new(), Vec::new());
    put_varint(
        &mut names,
        (table.columns.len() + META_COLUMNS.len()) as u64,
    );
    for (name, kind) in columns {
        put_string(&mut names, name.as_bytes());
        put_string(&mut types, kind.as_bytes());
    }
    [names, types].concat()
}

/// The columns that [`decode`] reads.
pub fn columns(table: &Table, light: bool) -> impl Iterator<Item = &'static str> {
    let own = table.columns.iter().filter(move |c| !(light && c.heavy));
    own.map(|column| column.name)
        .chain(META_COLUMNS.map(|(name, _)| name))
}

pub fn encode(row: &dyn Row, out: &mut Vec<u8>) {
    let meta = row.meta();
    for (column, value) in row.table().columns.iter().zip(row.values()) {
        match column.kind {
            // A tombstone has only its key, so an enum is written empty instead of as its default.
            Kind::Choice(_) if meta.deleted && column.required => put_string(out, b""),
            _ => value.write(out),
        }
    }
    out.put_u64_le(meta.sequence);
    out.put_u64_le(meta.version);
    out.push(u8::from(meta.deleted));
}

pub fn decode<R: Record>(light: bool, input: &mut &[u8]) -> Option<R> {
    let mut record = R::default();
    for (column, value) in R::TABLE.columns.iter().zip(record.values_mut()) {
        if light && column.heavy {
            continue;
        }
        value.read(input)?;
    }
    let meta = record.meta_mut();
    meta.light = light && R::TABLE.columns.iter().any(|column| column.heavy);
    meta.sequence = input.try_get_u64_le().ok()?;
    meta.version = input.try_get_u64_le().ok()?;
    meta.deleted = input.try_get_u8().ok()? != 0;
    Some(record)
}

/// A record that has the key of `record`, and says that it is deleted.
pub fn tombstone<R: Record>(record: &R) -> R {
    let (mut tombstone, mut bytes) = (R::default(), Vec::new());
    let pairs = record.values().into_iter().zip(tombstone.values_mut());
    for (from, to) in pairs.take(R::TABLE.key().len()) {
        bytes.clear();
        from.write(&mut bytes);
        to.read(&mut &bytes[..]);
    }
    tombstone.meta_mut().deleted = true;
    tombstone
}
