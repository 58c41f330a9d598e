//! Pages of Mastra's spans: found by narrow columns, so that only the page's payloads are read.

use clickhouse::Row;
use serde::Deserialize;

use super::conventions::{metadata_attribute, operation};
use super::fields::{self, REMOTE_PARENT, SpanKey, TERMS, TEXTS, member_terms};
use super::from_row::MastraRow;
use super::store::{Observability, spans_of};
use crate::clickhouse::Query;
use crate::signals::spans::TraceId;
use crate::signals::spans::{ENDED, FROM_MASTRA};
use crate::state::{Criteria, Error, Listing, Outcome, Page, Result, json, literal};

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
const END_MILLIS: &str =
    "toUnixTimestamp64Milli(start_time) + toInt64(intDiv(duration_ns, 1000000))";

#[derive(Row, Deserialize)]
struct Found {
    bucket: u32,
    trace_id: TraceId,
    span_id: [u8; 8],
}

impl Observability {
    pub async fn list_mastra_spans(&self, criteria: &Criteria) -> Result<Outcome> {
        let paging = MASTRA_SPAN_LIST.paging(criteria)?;
        let (offset, size) = (paging.offset(), paging.size());
        if size > MAX_PER_PAGE {
            let reason = format!("must be at most {MAX_PER_PAGE}");
            return Err(Error::invalid("perPage", reason));
        }
        let source = source(criteria)?;
        let direction = if paging.descending { "DESC" } else { "ASC" };
        let order = match paging.order {
            // A span that still runs ends after all others.
            "endedAt" => format!("{} {direction}, {END_MILLIS} {direction}", running()),
            _ => format!("start_time {direction}"),
        };
        self.pipeline.backlog().wait_for_all().await?;
        let page = self.listing_query(&format!(
            "SELECT toStartOfFiveMinutes(start_time) AS bucket, trace_id, span_id {source}
             ORDER BY {order}, trace_id, span_id LIMIT {size} OFFSET {offset}"
        ));
        let found: Vec<Found> = self.pipeline.clickhouse().fetch(page).await?;
        let mut total = offset + found.len() as u64;
        if found.len() as u64 == size || (found.is_empty() && offset > 0) {
            let count = self.listing_query(&format!("SELECT count() {source}"));
            total = self
                .pipeline
                .clickhouse()
                .fetch::<u64>(count)
                .await?
                .iter()
                .sum();
        }
        let position = Page {
            paging,
            rows: Vec::new(),
            total: Some(total),
            has_more: paging.end() < total,
        };
        let list = spans_of(&self.read_found(&found).await?);
        let list = list.with("pagination", position.position().to_json());
        Ok(list.to_json().into())
    }

    fn listing_query(&self, sql: &str) -> Query {
        // A span that was sent again after midnight lies in two partitions.
        let query = self.pipeline.clickhouse().select(sql);
        query.with_setting("do_not_merge_across_partitions_select_final", "0")
    }

    async fn read_found(&self, found: &[Found]) -> Result<Vec<MastraRow>> {
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let columns = MastraRow::COLUMN_NAMES.join(", ");
        let query = self.pipeline.clickhouse().select(&format!(
            "SELECT {columns} FROM span_rows
             PREWHERE (toStartOfFiveMinutes(start_time), trace_id)
                 IN {{places:Array(Tuple(UInt32, String))}}
             AND lower(hex(span_id)) IN {{spans:Array(String)}}"
        ));
        let places = Vec::from_iter(found.iter().map(|span| (span.bucket, span.trace_id)));
        let spans = Vec::from_iter(found.iter().map(|span| hex::encode(span.span_id)));
        let query = query.param("places", places).param("spans", spans);
        let mut rows = MastraRow::winners(self.pipeline.clickhouse().fetch(query).await?);
        let place = |row: &MastraRow| {
            let SpanKey { trace_id, span_id } = row.key();
            let is_row = |span: &Found| (span.trace_id, span.span_id) == (trace_id, span_id);
            found.iter().position(is_row)
        };
        rows.retain(|row| place(row).is_some());
        rows.sort_by_key(place);
        Ok(rows)
    }
}

fn running() -> String {
    format!("bitAnd(version, {ENDED}) = 0")
}

fn attribute(key: &str) -> String {
    format!("attributes[{}]", literal(key))
}

fn is_one_of<'a>(column: &str, texts: impl Iterator<Item = &'a str>) -> String {
    let tests = texts.map(|text| format!("{column} = {}", literal(text)));
    format!("({})", Vec::from_iter(tests).join(" OR "))
}

/// `PREWHERE` runs before `FINAL`, so it tests only what is the same in every copy of a span.
fn source(criteria: &Criteria) -> Result<String> {
    let mut early = vec![format!("version >= {FROM_MASTRA}")];
    if let Some(root) = criteria.flag("root")? {
        let is_root = format!("empty(parent_span_id) OR flags = {REMOTE_PARENT}");
        early.push(format!("({is_root}) = {root}"));
    }
    let mut late = vec!["trace_id NOT IN (SELECT trace_id FROM deleted_traces)".to_owned()];
    if let Some(id) = criteria.text("traceId") {
        late.push(format!("trace_id = '{}'", fields::trace_id(id)));
    }
    late.extend(time_conditions(criteria)?);
    late.extend(status_conditions(criteria)?);
    late.extend(field_conditions(criteria));
    late.extend(payload_conditions(criteria)?);
    let (early, late) = (early.join(" AND "), late.join(" AND "));
    Ok(format!(
        "FROM span_rows FINAL PREWHERE {early} WHERE {late}"
    ))
}

fn time_conditions(criteria: &Criteria) -> Result<Vec<String>> {
    let mut conditions = Vec::new();
    for (started, ended, operator) in [
        ("startedFrom", "endedFrom", ">="),
        ("startedTo", "endedTo", "<="),
    ] {
        if let Some(millis) = criteria.time(started)? {
            // Beyond the table's range, nanoseconds would overflow.
            let millis = millis.clamp(-1, i64::from(u32::MAX) * 1000);
            let time = format!("fromUnixTimestamp64Milli(toInt64({millis}))");
            conditions.push(format!("start_time {operator} {time}"));
        }
        if let Some(millis) = criteria.time(ended)? {
            conditions.push(format!("NOT ({})", running()));
            conditions.push(format!("{END_MILLIS} {operator} {millis}"));
        }
    }
    Ok(conditions)
}

fn status_conditions(criteria: &Criteria) -> Result<Vec<String>> {
    let status = criteria.choice("status", &["success", "error", "running"])?;
    let mut conditions = Vec::from_iter(status.map(|status| match status {
        "success" => "status = 'ok'".to_owned(),
        "error" => "status = 'error'".to_owned(),
        _ => "status = 'unset'".to_owned(),
    }));
    if let Some(has_error) = criteria.flag("traceHasError")? {
        let operator = if has_error { "IN" } else { "NOT IN" };
        conditions.push(format!(
            "trace_id {operator} (SELECT trace_id FROM span_rows FINAL
                PREWHERE version >= {FROM_MASTRA} WHERE status = 'error')"
        ));
    }
    Ok(conditions)
}

fn field_conditions(criteria: &Criteria) -> Vec<String> {
    let mut conditions = Vec::new();
    for name in TEXTS {
        let values = criteria.all(name);
        if values.is_empty() {
            continue;
        }
        let key = fields::attribute(name);
        conditions.push(is_one_of(&attribute(&key), values.iter().copied()));
        if values.contains(&"") {
            conditions.push(format!("mapContains(attributes, {})", literal(&key)));
        }
        if *name == "spanType" {
            let operations = values.iter().map(|span_type| operation(span_type).0);
            conditions.push(is_one_of("operation", operations));
        }
    }
    conditions
}

fn payload_conditions(criteria: &Criteria) -> Result<Vec<String>> {
    let (mut conditions, mut terms) = (Vec::new(), criteria.element_terms("tag"));
    for scope in criteria.objects("scope")? {
        terms.extend(member_terms("scope", &scope));
    }
    for metadata in criteria.objects("metadata")? {
        terms.extend(member_terms("metadata", &metadata));
        // The terms decide, but only an equality can use the index.
        for (key, value) in metadata.members() {
            if let Some(text) = json::string(value) {
                let column = attribute(&metadata_attribute(key));
                conditions.push(format!("{column} = {}", literal(&text)));
            }
        }
    }
    let has = |term: String| format!("position({}, {}) > 0", attribute(TERMS), literal(&term));
    conditions.extend(terms.into_iter().map(has));
    Ok(conditions)
}
