//! Rows in ClickHouse's RowBinary format, which is also how the journal holds them.

use bytes::{Buf, BufMut, Bytes};

use super::{Field, Kind, Row, Table, Value};
use crate::clickhouse::native::{put_string, put_varint};

/// Every table ends with these.
const ROW_COLUMNS: [(&str, &str); 3] = [
    ("row_sequence", "UInt64"),
    ("row_version", "UInt64"),
    ("row_deleted", "Bool"),
];

fn column_type(field: &Field) -> String {
    let plain = match field.kind {
        Kind::Time => "DateTime64(3, 'UTC')",
        Kind::Count => "Int64",
        Kind::Number => "Float64",
        Kind::Flag => "Bool",
        _ => "String",
    };
    match field.required {
        true => plain.to_owned(),
        false => format!("Nullable({plain})"),
    }
}

/// What RowBinaryWithNamesAndTypes puts before the rows.
pub fn header(fields: &[Field]) -> Bytes {
    let own = fields.iter().map(|f| (f.column.as_str(), column_type(f)));
    let columns = own.chain(ROW_COLUMNS.map(|(name, kind)| (name, kind.to_owned())));
    let (mut names, mut types) = (Vec::new(), Vec::new());
    put_varint(&mut names, (fields.len() + ROW_COLUMNS.len()) as u64);
    for (name, kind) in columns {
        put_string(&mut names, name.as_bytes());
        put_string(&mut types, kind.as_bytes());
    }
    [names, types].concat().into()
}

/// The select list whose rows [`decode`] reads.
pub fn columns(table: &Table, whole: bool) -> String {
    let fields = table.fields.iter().filter(|field| whole || !field.heavy);
    let columns = fields.map(|field| field.column.as_str());
    Vec::from_iter(columns.chain(ROW_COLUMNS.map(|(name, _)| name))).join(", ")
}

pub fn encode(row: &Row, out: &mut Vec<u8>) {
    for (field, value) in row.table.fields.iter().zip(&row.values) {
        if !field.required {
            out.push(u8::from(*value == Value::Null));
        }
        match (value, field.kind) {
            (Value::Bytes(bytes), _) => put_string(out, bytes),
            (Value::Integer(flag), Kind::Flag) => out.push(u8::from(*flag != 0)),
            (Value::Integer(integer), _) => out.put_i64_le(*integer),
            (Value::Number(number), _) => out.put_f64_le(*number),
            (Value::Null, _) if !field.required => {}
            // A tombstone has nothing but its key.
            (Value::Null, Kind::Time | Kind::Count | Kind::Number) => out.put_i64_le(0),
            (Value::Null, _) => out.push(0),
        }
    }
    out.put_u64_le(row.sequence);
    out.put_u64_le(row.version);
    out.push(u8::from(row.deleted));
}

pub fn decode(table: &'static Table, whole: bool, input: &mut &[u8]) -> Option<Row> {
    let mut row = Row::new(table);
    for (field, value) in table.fields.iter().zip(&mut row.values) {
        if field.heavy && !whole {
            row.whole = false;
            continue;
        }
        if !field.required && input.try_get_u8().ok()? == 1 {
            continue;
        }
        *value = match field.kind {
            Kind::Time | Kind::Count => Value::Integer(input.try_get_i64_le().ok()?),
            Kind::Number => Value::Number(input.try_get_f64_le().ok()?),
            Kind::Flag => Value::Integer(input.try_get_u8().ok()?.into()),
            _ => Value::Bytes(Bytes::copy_from_slice(take_string(input)?)),
        };
    }
    row.sequence = input.try_get_u64_le().ok()?;
    row.version = input.try_get_u64_le().ok()?;
    row.deleted = input.try_get_u8().ok()? != 0;
    Some(row)
}

pub fn take_string<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = prost::encoding::decode_varint(input).ok()?;
    input.split_off(..usize::try_from(len).ok()?)
}
