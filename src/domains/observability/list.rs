//! Pages of Mastra's spans, and its filters as a predicate.

use super::conventions::{metadata_attribute, operation};
use super::fields::{self, SpanKey, TERMS, TEXTS, member_terms};
use super::from_row::MastraRow;
use super::store::{Observability, spans_of};
use crate::signals::spans::query::{Column, Flag, Operator, Owner, Predicate, SpanOrder, Test};
use crate::state::{Criteria, Error, Listing, Outcome, Page, Result, json};

pub const MASTRA_SPAN_LIST: Listing = Listing {
    filters: TEXTS,
    others: &[
        "root",
        "traceId",
        "startedFrom",
        "startedTo",
        "endedFrom",
        "endedTo",
        "status",
        "traceHasError",
        "metadata",
        "scope",
        "tag",
    ],
    orders: &["startedAt", "endedAt"],
    descending: true,
    per_page: Some(10),
};

const MAX_PER_PAGE: u64 = 100;
// OTLP's codes.
const STATUS_UNSET: u64 = 0;
const STATUS_OK: u64 = 1;
const STATUS_ERROR: u64 = 2;

impl Observability {
    pub async fn list_mastra_spans(&self, criteria: &Criteria) -> Result<Outcome> {
        let paging = MASTRA_SPAN_LIST.paging(criteria)?;
        let (offset, size) = (paging.offset(), paging.size());
        if size > MAX_PER_PAGE {
            let reason = format!("must be at most {MAX_PER_PAGE}");
            return Err(Error::invalid("perPage", reason));
        }
        let descending = paging.descending;
        let order = match paging.order {
            "endedAt" => SpanOrder::End { descending },
            _ => SpanOrder::Start { descending },
        };
        let found = self
            .reader
            .list(&predicate(criteria)?, order, offset, size)
            .await?;
        let place = |row: &MastraRow| {
            let SpanKey { trace_id, span_id } = row.key();
            found
                .keys
                .iter()
                .position(|key| *key == (trace_id, span_id))
        };
        let mut rows = MastraRow::winners(found.copies);
        rows.retain(|row| place(row).is_some());
        rows.sort_by_key(place);
        let position = Page {
            paging,
            rows: Vec::new(),
            total: Some(found.total),
            has_more: paging.end() < found.total,
        };
        let list = spans_of(&rows).with("pagination", position.position().to_json());
        Ok(list.to_json().into())
    }
}

fn predicate(criteria: &Criteria) -> Result<Predicate> {
    let mut parts = vec![Predicate::Is(Flag::FromMastra)];
    parts.extend(
        criteria
            .flag("root")?
            .map(|root| Predicate::Is(Flag::MastraRoot).is(root)),
    );
    parts.extend(
        criteria
            .text("traceId")
            .map(|id| Column::TraceId.equals(fields::trace_id(id))),
    );
    parts.extend(on_times(criteria)?);
    parts.extend(on_status(criteria)?);
    parts.extend(on_fields(criteria));
    parts.extend(on_payloads(criteria)?);
    Ok(Predicate::All(parts))
}

fn attribute(key: &str, test: Test) -> Predicate {
    Predicate::Attribute(Owner::Span, key.to_owned(), test)
}

fn on_times(criteria: &Criteria) -> Result<Vec<Predicate>> {
    let mut parts = Vec::new();
    for (started, ended, operator) in [
        ("startedFrom", "endedFrom", Operator::AtLeast),
        ("startedTo", "endedTo", Operator::AtMost),
    ] {
        if let Some(millis) = criteria.time(started)? {
            // Beyond the table's range, nanoseconds would overflow.
            let nanos = millis.clamp(-1, i64::from(u32::MAX) * 1000) * 1_000_000;
            parts.push(Column::StartNanos.compare(operator, nanos));
        }
        if let Some(millis) = criteria.time(ended)? {
            parts.push(Predicate::Is(Flag::HasEnded));
            parts.push(Column::EndMillis.compare(operator, millis));
        }
    }
    Ok(parts)
}

fn on_status(criteria: &Criteria) -> Result<Vec<Predicate>> {
    let status = criteria.choice("status", &["success", "error", "running"])?;
    let mut parts = Vec::from_iter(status.map(|status| {
        Column::Status.equals(match status {
            "success" => STATUS_OK,
            "error" => STATUS_ERROR,
            _ => STATUS_UNSET,
        })
    }));
    if let Some(has_error) = criteria.flag("traceHasError")? {
        let failed = Predicate::Is(Flag::FromMastra).and(Column::Status.equals(STATUS_ERROR));
        parts.push(failed.for_some_span().is(has_error));
    }
    Ok(parts)
}

fn on_fields(criteria: &Criteria) -> Vec<Predicate> {
    let mut parts = Vec::new();
    for name in TEXTS {
        let (key, values) = (fields::attribute(name), criteria.all(name));
        if values.is_empty() {
            continue;
        }
        parts.push(Predicate::any(
            values
                .iter()
                .map(|value| attribute(&key, Test::equals(value))),
        ));
        if *name == "spanType" {
            parts.push(
                Column::Operation.one_of(values.iter().map(|span_type| operation(span_type).0)),
            );
        }
    }
    parts
}

fn on_payloads(criteria: &Criteria) -> Result<Vec<Predicate>> {
    let (mut parts, mut terms) = (Vec::new(), criteria.element_terms("tag"));
    for scope in criteria.objects("scope")? {
        terms.extend(member_terms("scope", &scope));
    }
    for metadata in criteria.objects("metadata")? {
        terms.extend(member_terms("metadata", &metadata));
        // The terms decide, but only equality with a text that is not empty can use the index.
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
    Ok(parts)
}
