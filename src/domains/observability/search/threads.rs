//! Threads, each made of all the traces that name it.

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Deserialize;

use super::condition::{self, Collection, Condition, Field, Kind, Names, Order};
use super::rows::{Rows, Selection, Subject};
use super::spans::check_limit;
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::fields::SpanKey;
use crate::domains::observability::from_row::MastraRow;
use crate::domains::observability::store::Observability;
use crate::signals::spans::query::{self, Listed, TimeRange};
use crate::signals::spans::{SpanId, TraceId};
use crate::state::json::{self, Object, to_json};
use crate::state::{Error, Result, Time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ThreadSearch {
    /// The threads that have a trace in its range. Its `where` is about the thread.
    select: Selection,
    #[serde(default)]
    order_by: Vec<Order>,
    limit: u64,
}

pub struct FoundThreads {
    pub threads: Bytes,
    pub has_more: bool,
}

#[derive(clickhouse::Row, Deserialize)]
struct Thread {
    trace_count: u64,
    ended_millis: i64,
    first_root: (u32, TraceId, SpanId),
    last_root: (u32, TraceId, SpanId),
}

/// A thread's fields, as aggregates of its traces.
struct Threads {
    traces: Rows,
    columns: IndexMap<String, Sql>,
}

/// In a tuple, or a trace without the value would be passed over.
fn of_trace(first_or_last: &'static str, value: &Sql) -> Sql {
    let pick = Sql::trusted(first_or_last);
    sql!(
        "{pick}(tuple({value}), (start_time, trace_id)).1",
        pick,
        value
    )
}

impl Names for Threads {
    fn field(&mut self, name: &str) -> Result<Field> {
        let (pick, of_traces) = match name {
            "firstTraceId" => ("argMin", "traceId"),
            "lastTraceId" => ("argMax", "traceId"),
            "status" => ("argMax", name),
            // For its kind alone.
            "traceCount" => ("argMin", "durationMs"),
            _ => ("argMin", name),
        };
        let Field { sql: it, kind } = self.traces.field(of_traces)?;
        let aggregate = match name {
            "traceCount" => sql!("count()"),
            "endedAt" => sql!("max({it})", it),
            _ => of_trace(pick, &it),
        };
        let (index, _) = self.columns.insert_full(name.to_owned(), aggregate);
        Ok(Kind::of(kind, sql!("thread_{index}", index)))
    }

    fn some(&mut self, _: Collection, _: &Condition) -> Result<Sql> {
        Err(Error::invalid("where", "takes only a thread's own fields"))
    }
}

impl Threads {
    fn of(select: &Selection) -> Result<Self> {
        if select.of != Subject::Traces {
            return Err(Error::invalid("of", "must be traces"));
        }
        let recent = Rows::of(select)?;
        let mut traces = Rows::new(Subject::Traces, TimeRange::default(), select.scope.clone());
        // The column is cheap to read, but a long id is cut short there.
        traces.narrowing = sql!(
            "notEmpty(thread_id) AND thread_id IN (SELECT thread_id FROM {roots})",
            roots = query::span_copies(&recent.roots())
        );
        let columns = IndexMap::new();
        Ok(Self { traces, columns })
    }

    /// In parentheses.
    fn source(mut self, range: TimeRange) -> Result<Sql> {
        let organization = self.traces.field("organizationId")?.sql;
        let thread = self.traces.field("threadId")?.sql;
        let end = self.traces.field("endedAt")?.sql;
        let root = sql!("(toUInt32(toStartOfFiveMinutes(start_time)), trace_id, span_id)");
        let named = self.columns.values().enumerate();
        let named = named.map(|(index, it)| sql!(", {it} AS thread_{index}", it, index));
        let (from, to) = range.bounds();
        Ok(sql!(
            "(SELECT count() AS trace_count, assumeNotNull(max({end})) AS ended_millis,
                {first} AS first_root, {last} AS last_root {named}
            FROM {traces} WHERE isNotNull({thread}) GROUP BY {organization}, {thread}
            HAVING countIf(toUnixTimestamp64Nano(start_time) BETWEEN {from} AND {to} - 1) > 0)",
            end,
            first = of_trace("argMin", &root),
            last = of_trace("argMax", &root),
            named = Sql::join("", named),
            traces = self.traces.source(),
            thread,
            organization,
            from,
            to,
        ))
    }
}

impl Observability {
    pub async fn search_threads(&self, search: ThreadSearch) -> Result<FoundThreads> {
        let ThreadSearch { select, limit, .. } = &search;
        check_limit(*limit)?;
        let mut threads = Threads::of(select)?;
        let passes = condition::compile(select.r#where.as_ref(), &mut threads)?;
        let mut order = condition::order(&search.order_by, &mut threads)?;
        order.push(sql!("first_root"));
        let page = sql!(
            "SELECT {columns} FROM {threads} WHERE {passes} ORDER BY {order} LIMIT {most}",
            columns = sql!("trace_count, ended_millis, first_root, last_root"),
            threads = threads.source(Rows::of(select)?.range)?,
            passes,
            order = Sql::join(", ", order),
            most = limit + 1,
        );
        let mut found: Vec<Thread> = self.reader.ask(page).await?;
        let has_more = found.len() as u64 > *limit;
        found.truncate(*limit as usize);
        let ends = found.iter().flat_map(|it| [it.first_root, it.last_root]);
        let listed = Vec::from_iter(ends.map(Listed::from));
        let roots = self.listed_rows(&listed).await?;
        let shown = found.iter().filter_map(|thread| thread.to_json(&roots));
        let threads = json::array(shown);
        Ok(FoundThreads { threads, has_more })
    }
}

impl Thread {
    /// `None` if one of its traces was deleted meanwhile.
    fn to_json(&self, roots: &[MastraRow]) -> Option<Bytes> {
        let root = |(_, trace_id, span_id)| {
            let key = SpanKey { trace_id, span_id };
            let found = roots.iter().find(|root| root.key() == key)?;
            Some(found.summary().to_json())
        };
        let thread = Object::default()
            .with("traceCount", to_json(self.trace_count))
            .with("endedAt", to_json(Time(self.ended_millis)))
            .with("first", root(self.first_root)?)
            .with("last", root(self.last_root)?);
        Some(thread.to_json())
    }
}
