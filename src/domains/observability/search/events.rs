//! The score events and feedback that belong to traces.

use super::condition::{Field, Kind};
use super::rows::Subject;
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::events::{Feedback, ScoreEvent};
use crate::domains::observability::tenant::Tenant;
use crate::state::{self, Record, Table};

fn table(subject: Subject) -> &'static Table {
    match subject {
        Subject::Scores => ScoreEvent::TABLE,
        _ => Feedback::TABLE,
    }
}

pub fn field(subject: Subject, name: &str) -> Option<Field> {
    let mut columns = table(subject).columns.iter();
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
pub fn source(subject: Subject, tenant: &Tenant) -> Sql {
    let mut conditions = vec![sql!("NOT row_deleted")];
    for (name, value) in tenant.fields() {
        let it = field(subject, name).map(|field| field.sql);
        conditions.extend(it.map(|it| sql!("{it} = {value}", it, value)));
    }
    sql!(
        "{table} AS events FINAL WHERE {conditions}",
        table = Sql::identifier(table(subject).name),
        conditions = Sql::all(conditions),
    )
}
