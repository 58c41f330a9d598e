//! Reading the spans of one trace.

use bytes::Bytes;
use foldhash::HashSet;

use super::fields;
use super::foreign;
use super::from_row::MastraRow;
use super::store::{FROM_MASTRA, Observability};
use crate::signals::spans::query::{Column, Flag, MAX_WHOLE_SPANS, Predicate};
use crate::signals::spans::{StoredSpan, TraceId};
use crate::state::{Error, Id, Result, json, params};
use crate::support::work::sized_work;

#[derive(Default)]
pub struct StoredSpans {
    pub(super) own: Vec<MastraRow>,
    /// They come last, since Mastra takes the first span without a parent for the root.
    foreign: Vec<StoredSpan>,
    is_light: bool,
}

impl StoredSpans {
    pub(super) fn of(own: Vec<MastraRow>) -> Self {
        Self {
            own,
            ..Self::default()
        }
    }

    /// An array of the spans, as Mastra sent them.
    pub fn to_json(&self) -> Bytes {
        let weight: usize = self.own.iter().map(MastraRow::weight).sum();
        sized_work(weight + self.foreign.len() * 1024, || {
            let foreign = self.foreign.iter();
            let foreign = foreign.map(|span| foreign::record(span, self.is_light));
            let records = self.own.iter().map(MastraRow::record).chain(foreign);
            json::array(records.map(|record| record.to_json()))
        })
    }
}

params! {
    pub struct TracePart {
        span_id: Vec<String>,
        root: Option<bool>,
        /// Leaves the payloads out.
        light: Option<bool>,
        /// Adds the spans that came over OTLP. None of them is a root of Mastra's.
        otlp: Option<bool>,
    }
}

fn too_many() -> Error {
    let why =
        "these spans are too many for one answer: GET /mastra/spans?traceId=… lists them in pages";
    Error::TooLarge(why.into())
}

impl Observability {
    /// The spans of a trace in the order of their start, or those of them that `part` names.
    pub async fn trace(&self, trace_id: Id, part: TracePart) -> Result<StoredSpans> {
        let trace_id = fields::trace_id(&trace_id);
        let mut wanted = Vec::from_iter(part.span_id.iter().map(|id| fields::span_id(id)));
        let (root, is_light) = (part.root, part.light == Some(true));
        if wanted.is_empty() && root == Some(true) {
            // Only their ids are taken from this read, since a later copy may have gained a parent.
            let is_root = Predicate::Is(Flag::MastraRoot);
            let roots = self.mastra_rows(&[trace_id], is_root).await?;
            wanted.extend(roots.iter().map(|row| row.key().span_id));
        }
        let narrowing = match wanted.is_empty() && root != Some(true) {
            true => Predicate::TRUE,
            false => Column::SpanId.one_of(wanted),
        };
        let mut own = self.mastra_rows(&[trace_id], narrowing.clone()).await?;
        let foreign = match part.otlp == Some(true) && root != Some(true) {
            true => self.foreign_spans(trace_id, narrowing, &own).await?,
            false => Vec::new(),
        };
        let is_empty = own.is_empty() && foreign.is_empty();
        if is_empty && !self.reader.has_copy(trace_id, &FROM_MASTRA).await? {
            return Err(Error::NotFound("trace"));
        }
        own.retain(|row| root.is_none_or(|root| root == row.is_root()));
        own.sort_by_key(MastraRow::start_order);
        if is_light {
            own.iter_mut().for_each(MastraRow::drop_payloads);
        }
        Ok(StoredSpans {
            own,
            foreign,
            is_light,
        })
    }

    async fn foreign_spans(
        &self,
        trace_id: TraceId,
        narrowing: Predicate,
        own: &[MastraRow],
    ) -> Result<Vec<StoredSpan>> {
        let wanted = FROM_MASTRA.is(false).and(narrowing);
        let spans = self.reader.spans_of(trace_id, &wanted, MAX_WHOLE_SPANS);
        let mut spans = spans.await?.ok_or_else(too_many)?;
        let outranked: HashSet<_> = own.iter().map(|row| row.key().span_id.to_vec()).collect();
        spans.retain(|span| !outranked.contains(&span.span.span_id));
        Ok(spans)
    }

    pub(super) async fn mastra_rows(
        &self,
        trace_ids: &[TraceId],
        narrowing: Predicate,
    ) -> Result<Vec<MastraRow>> {
        let wanted = FROM_MASTRA.and(narrowing);
        let rows = self.reader.copies(trace_ids, &wanted, MAX_WHOLE_SPANS);
        Ok(MastraRow::winners(rows.await?.ok_or_else(too_many)?))
    }
}
