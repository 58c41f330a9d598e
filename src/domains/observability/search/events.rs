//! The score events and feedback that belong to traces.

use super::condition::{Field, Kind};
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::tenant::Tenant;
use crate::state::{self, Table};

pub fn field(table: &Table, name: &str) -> Option<Field> {
    let mut columns = table.columns.iter();
    let column = columns.find(|it| it.member == name && !it.hidden)?;
    let it = sql!("events.{it}", it = Sql::identifier(column.name));
    Some(match column.kind {
        state::Kind::Text | state::Kind::Choice(_) => Kind::Text.of(it),
        state::Kind::Number => Kind::Number.of(it),
        state::Kind::Time => Kind::Time.of(sql!("toUnixTimestamp64Milli({it})", it)),
        state::Kind::Json => Kind::Scalar.of(it),
        _ => return None,
    })
}

/// What follows `FROM`, up to a `WHERE`. The stored id of the trace is `otlp_trace_id`.
pub fn source(table: &Table, tenant: &Tenant) -> Sql {
    let mut conditions = vec![sql!("NOT row_deleted")];
    for (name, value) in tenant.fields() {
        let it = field(table, name).map(|field| field.sql);
        conditions.extend(it.map(|it| sql!("{it} = {value}", it, value)));
    }
    sql!(
        "{table} AS events FINAL WHERE {conditions}",
        table = Sql::identifier(table.name),
        conditions = Sql::all(conditions),
    )
}
