//! Pages of spans, or of the roots that stand for traces.

use bytes::Bytes;
use serde::Deserialize;

use super::condition::{self, Order};
use super::rows::{Rows, Selection, Subject};
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::delta::Watermark;
use crate::domains::observability::from_row::MastraRow;
use crate::domains::observability::store::Observability;
use crate::signals::spans::query::{Column, Listed};
use crate::state::{Error, Result, json};
use crate::support::work::sized_work;

pub const MAX_LIMIT: u64 = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpanSearch {
    select: Selection,
    #[serde(default)]
    order_by: Vec<Order>,
    limit: u64,
    #[serde(default)]
    offset: u64,
    #[serde(default)]
    include_total: bool,
    /// A reply's `cursor`. Asks for what was saved since, in that order.
    after: Option<String>,
}

pub struct FoundSpans {
    spans: Vec<MastraRow>,
    pub total: Option<u64>,
    pub has_more: bool,
    pub cursor: String,
}

impl FoundSpans {
    pub fn to_json(&self) -> Bytes {
        sized_work(self.spans.iter().map(MastraRow::weight).sum(), || {
            json::array(self.spans.iter().map(|row| row.summary().to_json()))
        })
    }
}

pub fn check_limit(limit: u64) -> Result<()> {
    if limit > MAX_LIMIT {
        let reason = format!("must be at most {MAX_LIMIT}");
        return Err(Error::invalid("limit", reason));
    }
    Ok(())
}

impl Observability {
    pub async fn search_spans(&self, search: SpanSearch) -> Result<FoundSpans> {
        let SpanSearch { limit, offset, .. } = search;
        check_limit(limit)?;
        if !matches!(search.select.of, Subject::Traces | Subject::Spans) {
            return Err(Error::invalid("of", "must be traces or spans"));
        }
        let mut rows = Rows::of(&search.select)?;
        let passes = rows.filter(&search.select)?;
        let mut order = condition::order(&search.order_by, &mut rows)?;
        let head = Watermark::head(&self.saves).await;
        if let Some(after) = &search.after {
            rows.wanted = Watermark::parse(after)?.until(head);
            order = vec![sql!("{it}", it = Column::ReceivedMicros)];
        }
        order.push(sql!("trace_id, span_id"));
        self.wait_for(&rows).await?;
        let matching = sql!("{rows} WHERE {passes}", rows = rows.source(), passes);
        let page = sql!(
            "SELECT {columns} FROM {matching} ORDER BY {order} LIMIT {most} OFFSET {offset}",
            columns = Listed::columns(),
            matching,
            order = Sql::join(", ", order),
            most = limit + 1,
            offset,
        );
        let mut listed: Vec<Listed> = self.reader.ask(page).await?;
        let has_more = listed.len() as u64 > limit;
        listed.truncate(limit as usize);
        let mut total = offset.saturating_add(listed.len() as u64);
        if search.include_total && (has_more || (listed.is_empty() && offset > 0)) {
            let count = sql!("SELECT count() FROM {matching}", matching);
            total = self.reader.ask::<u64>(count).await?.iter().sum();
        }
        let is_cut_short = has_more && search.after.is_some();
        Ok(FoundSpans {
            cursor: head
                .or_at(listed.last().filter(|_| is_cut_short))
                .to_string(),
            spans: self.listed_rows(&listed).await?,
            total: search.include_total.then_some(total),
            has_more,
        })
    }

    /// The reader itself waits for the spans.
    pub(super) async fn wait_for(&self, rows: &Rows) -> Result<()> {
        if rows.reads_state {
            self.events.wait_for_scores_and_feedback().await?;
        }
        Ok(())
    }
}
