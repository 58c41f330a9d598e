//! Pages of Mastra's spans, and its filters as a predicate.

use foldhash::HashMap;

use super::conventions::{metadata_attribute, operation};
use super::delta::Watermark;
use super::fields::{self, SpanKey, TERMS, TEXTS, member_terms};
use super::from_row::MastraRow;
use super::store::Observability;
use super::trace::StoredSpans;
use crate::signals::spans::query::{
    Column, Flag, Listed, Operator, Owner, Predicate, SpanOrder, Test,
};
use crate::state::{
    self, Arguments, Error, Listing, Object, Paging, Param, Parameter, Position, Result, Time,
    choice, json, params,
};

choice!(
    pub enum Status {
        Success = "success",
        Error = "error",
        Running = "running",
    }
);

params! {
    pub struct SpanQuery {
        texts: TextFilters,
        root: Option<bool>,
        trace_id: Option<String>,
        started_from: Option<Time>,
        started_to: Option<Time>,
        ended_from: Option<Time>,
        ended_to: Option<Time>,
        status: Option<Status>,
        trace_has_error: Option<bool>,
        metadata: Vec<Object>,
        scope: Vec<Object>,
        tag: Vec<String>,
        /// An answer's `cursor`. Asks for what was saved since, in that order.
        after: Option<String>,
        paging: Paging<SpanOrders>,
    }
}

/// Those of [`TEXTS`] that must have one of some values.
#[derive(Clone, Default)]
pub struct TextFilters(Vec<(&'static str, Vec<String>)>);

impl Param for TextFilters {
    fn read(arguments: &Arguments, _: &str) -> Result<Self> {
        let values = |name| arguments.all(name).map(str::to_owned).collect::<Vec<_>>();
        let all = TEXTS.iter().map(|name| (*name, values(name)));
        Ok(Self(all.filter(|(_, values)| !values.is_empty()).collect()))
    }

    fn list(_: &'static str, parameters: &mut Vec<Parameter>) {
        for name in TEXTS {
            <Vec<String>>::list(name, parameters);
        }
    }
}

#[derive(Clone)]
pub struct SpanOrders;

const STARTED_AT: state::Column = state::Column::of::<Time>("startedAt", "start_time");
const ENDED_AT: state::Column = state::Column::of::<Time>("endedAt", "end_time");

impl Listing for SpanOrders {
    const ORDERS: &[state::Column] = &[STARTED_AT, ENDED_AT];
    const PER_PAGE: Option<u64> = Some(10);
}

const MAX_PER_PAGE: u64 = 100;
// OTLP's codes.
const STATUS_UNSET: u64 = 0;
const STATUS_OK: u64 = 1;
const STATUS_ERROR: u64 = 2;

pub struct SpanList {
    pub spans: StoredSpans,
    pub position: Position,
    pub cursor: String,
}

impl Observability {
    pub async fn list_spans(&self, query: SpanQuery) -> Result<SpanList> {
        let paging = &query.paging;
        let (offset, size) = (paging.offset(), paging.size());
        if size > MAX_PER_PAGE {
            let reason = format!("must be at most {MAX_PER_PAGE}");
            return Err(Error::invalid("perPage", reason));
        }
        let descending = paging.is_descending();
        let mut order = match paging.order.member == ENDED_AT.member {
            true => SpanOrder::End { descending },
            false => SpanOrder::Start { descending },
        };
        let (mut wanted, head) = (predicate(&query), Watermark::head(&self.saves).await);
        if let Some(after) = &query.after {
            wanted = wanted.and(Watermark::parse(after)?.until(head));
            order = SpanOrder::Received;
        }
        let (listed, total) = self.reader.list(&wanted, order, offset, size).await?;
        let has_more = paging.end() < total;
        let is_cut_short = has_more && query.after.is_some();
        Ok(SpanList {
            spans: StoredSpans::of(self.listed_rows(&listed).await?),
            position: paging.position(Some(total), has_more),
            cursor: head
                .or_at(listed.last().filter(|_| is_cut_short))
                .to_string(),
        })
    }

    /// The current copies, in the order given.
    pub(super) async fn listed_rows(&self, listed: &[Listed]) -> Result<Vec<MastraRow>> {
        let rows = MastraRow::winners(self.reader.copies_of_listed(listed).await?);
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.key(), row)).collect();
        let take = |&Listed {
                        trace_id, span_id, ..
                    }| rows.remove(&SpanKey { trace_id, span_id });
        Ok(listed.iter().filter_map(take).collect())
    }
}

fn predicate(query: &SpanQuery) -> Predicate {
    let mut parts = vec![Predicate::Is(Flag::FromMastra)];
    let trace_id = query.trace_id.as_deref().map(fields::trace_id);
    parts.extend(
        query
            .root
            .map(|root| Predicate::Is(Flag::MastraRoot).is(root)),
    );
    parts.extend(trace_id.map(|id| Column::TraceId.equals(id)));
    parts.extend(on_times(query));
    parts.extend(on_status(query));
    parts.extend(on_fields(query));
    parts.extend(on_payloads(query));
    Predicate::All(parts)
}

fn attribute(key: &str, test: Test) -> Predicate {
    Predicate::Attribute(Owner::Span, key.to_owned(), test)
}

fn on_times(query: &SpanQuery) -> Vec<Predicate> {
    let mut parts = Vec::new();
    for (started, ended, operator) in [
        (query.started_from, query.ended_from, Operator::AtLeast),
        (query.started_to, query.ended_to, Operator::AtMost),
    ] {
        if let Some(Time(millis)) = started {
            // Beyond the table's range, nanoseconds would overflow.
            let nanos = millis.clamp(-1, i64::from(u32::MAX) * 1000) * 1_000_000;
            parts.push(Column::StartNanos.compare(operator, nanos));
        }
        if let Some(Time(millis)) = ended {
            parts.push(Predicate::Is(Flag::HasEnded));
            parts.push(Column::EndMillis.compare(operator, millis));
        }
    }
    parts
}

fn on_status(query: &SpanQuery) -> Vec<Predicate> {
    let mut parts = Vec::from_iter(query.status.map(|status| {
        Column::Status.equals(match status {
            Status::Success => STATUS_OK,
            Status::Error => STATUS_ERROR,
            Status::Running => STATUS_UNSET,
        })
    }));
    if let Some(has_error) = query.trace_has_error {
        let failed = Predicate::Is(Flag::FromMastra).and(Column::Status.equals(STATUS_ERROR));
        parts.push(failed.for_some_span().is(has_error));
    }
    parts
}

fn on_fields(query: &SpanQuery) -> Vec<Predicate> {
    let mut parts = Vec::new();
    for (name, values) in &query.texts.0 {
        parts.push(Predicate::any(
            values.iter().map(|value| fields::has(name, value)),
        ));
        if *name == "spanType" {
            parts.push(
                Column::Operation.one_of(values.iter().map(|span_type| operation(span_type).0)),
            );
        }
    }
    parts
}

fn on_payloads(query: &SpanQuery) -> Vec<Predicate> {
    let (mut parts, mut terms) = (Vec::new(), json::string_terms(&query.tag));
    for scope in &query.scope {
        terms.extend(member_terms("scope", scope));
    }
    for metadata in &query.metadata {
        terms.extend(member_terms("metadata", metadata));
        // The terms alone give the right result. This extra test lets ClickHouse use the index,
        // which works only for equality with a non-empty text.
        for (key, value) in metadata.members() {
            if let Some(text) = json::string(value).filter(|text| !text.is_empty()) {
                parts.push(attribute(&metadata_attribute(key), Test::equals(&text)));
            }
        }
    }
    parts.extend(
        terms
            .into_iter()
            .map(|term| attribute(TERMS, Test::Contains(term))),
    );
    parts
}
