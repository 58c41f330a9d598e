//! The records that a query is about, as a subquery with a column for each field that was named.

use indexmap::IndexMap;
use serde::Deserialize;

use super::condition::{self, Collection, Condition, Field, Names, unknown_field};
use super::{events, span_fields};
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::events::{Feedback, ScoreEvent};
use crate::domains::observability::fields;
use crate::domains::observability::tenant::Tenant;
use crate::signals::spans::query::{self, Flag, Predicate, TimeRange};
use crate::state::{Error, Record, Result, Table, Time};

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    /// The root of each trace, once it has ended. Of several, the one that was saved last.
    Traces,
    Spans,
    /// These three belong to the traces of the range.
    TraceSpans,
    Scores,
    Feedback,
}

impl Subject {
    /// For scores and feedback.
    fn events(self) -> &'static Table {
        match self {
            Self::Scores => ScoreEvent::TABLE,
            _ => Feedback::TABLE,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub of: Subject,
    pub from: Option<String>,
    pub to: Option<String>,
    #[serde(default)]
    pub scope: Tenant,
    pub r#where: Option<Condition>,
}

pub struct Rows {
    pub subject: Subject,
    pub range: TimeRange,
    pub tenant: Tenant,
    /// Tested before the current copy is known, so all copies of a span must agree on it.
    pub narrowing: Sql,
    /// Of the current copies.
    pub wanted: Predicate,
    /// Whether it reads score events or feedback.
    pub reads_state: bool,
    columns: IndexMap<String, Field>,
}

fn nanos(name: &str, text: Option<&str>) -> Result<Option<u64>> {
    let Some(text) = text else {
        return Ok(None);
    };
    let time = Time::parse(text).ok_or_else(|| Error::invalid(name, Time::EXPECTED))?;
    Ok(Some(fields::nanos(time)))
}

impl Rows {
    pub fn of(selection: &Selection) -> Result<Self> {
        let range = TimeRange {
            from: nanos("from", selection.from.as_deref())?,
            to: nanos("to", selection.to.as_deref())?,
        };
        Ok(Self::new(selection.of, range, selection.scope.clone()))
    }

    pub fn new(subject: Subject, range: TimeRange, tenant: Tenant) -> Self {
        Self {
            subject,
            range,
            tenant,
            narrowing: Sql::all([]),
            wanted: Predicate::TRUE,
            reads_state: matches!(subject, Subject::Scores | Subject::Feedback),
            columns: IndexMap::new(),
        }
    }

    pub fn filter(&mut self, selection: &Selection) -> Result<Sql> {
        condition::compile(selection.r#where.as_ref(), self)
    }

    /// In parentheses. It has `trace_id`, and of spans also `span_id`, `start_time` and `version`.
    pub fn source(&self) -> Sql {
        let mut columns = vec![match self.subject {
            Subject::Scores | Subject::Feedback => sql!("otlp_trace_id AS trace_id"),
            _ => sql!("trace_id, span_id, start_time, version"),
        }];
        for (index, field) in self.columns.values().enumerate() {
            columns.push(sql!("{it} AS field_{index}", it = field.sql, index));
        }
        let columns = Sql::join(", ", columns);
        sql!(
            "(SELECT {columns} FROM {rest})",
            columns,
            rest = self.rest()
        )
    }

    fn rest(&self) -> Sql {
        let of_traces = sql!("trace_id IN ({ids})", ids = self.trace_ids());
        let spans = |narrowing: Sql, wanted: Predicate| {
            let is_mastras = Flag::FromMastra;
            let narrowing = Sql::all([sql!("{is_mastras}", is_mastras), narrowing]);
            let wanted =
                Predicate::all([Predicate::Is(is_mastras), wanted, self.tenant.predicate()]);
            query::current_spans(
                &Sql::all([narrowing, self.narrowing.clone()]),
                &wanted.and(self.wanted.clone()),
            )
        };
        match self.subject {
            Subject::Spans => spans(Sql::all([]), self.range.predicate()),
            Subject::Traces => sql!(
                "{roots} ORDER BY version DESC, start_time DESC, span_id LIMIT 1 BY trace_id",
                roots = spans(sql!("{it}", it = Flag::MastraRoot), self.roots()),
            ),
            // A resumed workflow adds spans at any later time.
            Subject::TraceSpans => {
                let (from, to) = (self.range.horizon().from, None);
                spans(of_traces, TimeRange { from, to }.predicate())
            }
            Subject::Scores | Subject::Feedback => sql!(
                "{events} AND {of_traces}",
                events = events::source(self.subject.events(), &self.tenant),
                of_traces
            ),
        }
    }

    pub fn roots(&self) -> Predicate {
        let flags = [Flag::FromMastra, Flag::MastraRoot, Flag::HasEnded];
        Predicate::all(flags.map(Predicate::Is)).and(self.range.predicate())
    }

    fn trace_ids(&self) -> Sql {
        let roots = query::span_copies(&self.roots().and(self.tenant.predicate()));
        sql!("SELECT trace_id FROM {roots}", roots)
    }
}

impl Names for Rows {
    fn field(&mut self, name: &str) -> Result<Field> {
        let field = match self.subject {
            Subject::Scores | Subject::Feedback => events::field(self.subject.events(), name),
            _ => span_fields::field(name),
        };
        let field = field.ok_or_else(|| unknown_field(name))?;
        let kind = field.kind;
        let (index, _) = self.columns.insert_full(name.to_owned(), field);
        Ok(kind.of(sql!("field_{index}", index)))
    }

    fn some(&mut self, collection: Collection, condition: &Condition) -> Result<Sql> {
        let subject = match (self.subject, collection) {
            (Subject::Traces, Collection::Spans) => Subject::TraceSpans,
            (Subject::Traces, Collection::Scores) => Subject::Scores,
            (Subject::Traces, Collection::Feedback) => Subject::Feedback,
            _ => {
                let reason = "must be the spans, scores or feedback of a trace";
                return Err(Error::invalid("collection", reason));
            }
        };
        let mut related = Self::new(subject, self.range, self.tenant.clone());
        let passes = condition.to_sql(&mut related)?;
        self.reads_state |= related.reads_state;
        Ok(sql!(
            "trace_id GLOBAL IN (SELECT trace_id FROM {related} WHERE {passes})",
            related = related.source(),
            passes
        ))
    }
}
