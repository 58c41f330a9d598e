//! Saving and updating Mastra's spans.
//!
//! An update reads a span and writes it back whole, so saves and updates lock their spans. Copies
//! sent over OTLP need no lock, since they never outrank Mastra's.

use std::sync::Arc;

use foldhash::HashMap;

use super::events::Events;
use super::fields::SpanKey;
use super::locks::{SpanGuard, SpanLocks};
use super::to_otlp::{self, MastraSpan};
use crate::config::routing::OBSERVABILITY;
use crate::domains::erasable::Erasable;
use crate::domains::{Domain, Opening};
use crate::ingest::{self, Arrivals, Signal};
use crate::signals::spans::query::{Column, Flag, Predicate, ReadError};
use crate::signals::spans::{SpanEntry, SpanPipeline, SpanReader};
use crate::state::{Error, Object, OwnedTable, Result, Store};
use crate::support::work::sized_work;
use crate::wire::{Request, Traces};

pub(super) const FROM_MASTRA: Predicate = Predicate::Is(Flag::FromMastra);

impl From<ingest::Error> for Error {
    fn from(error: ingest::Error) -> Self {
        match error {
            ingest::Error::ClickHouse(error) => Self::ClickHouse(error),
            ingest::Error::OverLimit(_) => Self::OverLimit(error.to_string()),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::ClickHouse(error) => Self::ClickHouse(error),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

pub struct Observability {
    pub events: Events,
    pub(super) pipeline: Arc<SpanPipeline>,
    pub(super) reader: SpanReader,
    /// Separate from the pipeline's, since an update may advance its clock into the future.
    pub(super) saves: Arc<Arrivals>,
    locks: Arc<SpanLocks>,
}

impl Domain for Observability {
    const NAME: &str = OBSERVABILITY;
    const TABLES: &[OwnedTable] = Events::TABLES;
    const ERASABLE: &[Erasable] = super::erasable::ALL;

    fn open(store: Store, opening: &mut Opening) -> Self {
        let (pipeline, reader) = opening.spans.clone();
        Self {
            pipeline,
            reader,
            locks: Arc::default(),
            saves: Arc::default(),
            events: Events::open(store, opening),
        }
    }
}

/// Mastra owns the form of a span, so each stays an object of raw members.
pub struct NewSpans(pub Vec<Object>);

pub struct SpanUpdates {
    /// Each with the ids of its span, and the members to replace.
    pub patches: Vec<Object>,
    /// Skips spans that have ended.
    pub only_running: bool,
}

/// The `traceId` and `spanId` of each span that was changed, as the caller spelled them.
pub struct Updated(pub Vec<Object>);

impl Observability {
    /// Saving a span again replaces it, except that a running copy never replaces an ended one.
    pub async fn save_spans(&self, NewSpans(spans): NewSpans) -> Result<()> {
        let mut records = Vec::with_capacity(spans.len());
        for (index, mut span) in spans.into_iter().enumerate() {
            span.take("createdAt");
            records.push(MastraSpan::check(span).map_err(|error| error.at("spans", index))?);
        }
        let keys = records.iter().map(|span| span.key).collect();
        self.write(records, self.locks.take(keys).await).await?;
        Ok(())
    }

    /// Replaces the given fields of spans that exist, and names those that it changed.
    pub async fn update_spans(&self, updates: SpanUpdates) -> Result<Updated> {
        let mut patches = Vec::new();
        for (index, patch) in updates.patches.into_iter().enumerate() {
            let key = SpanKey::of(&patch).map_err(|error| error.at("spans", index))?;
            patches.push((key, index, patch));
        }
        let guard = self
            .locks
            .take(patches.iter().map(|(key, ..)| *key).collect())
            .await;
        let trace_ids = Vec::from_iter(patches.iter().map(|(key, ..)| key.trace_id));
        let patched_spans = Column::SpanId.one_of(patches.iter().map(|(key, ..)| key.span_id));
        let rows = self.mastra_rows(&trace_ids, patched_spans).await?;
        let stored: HashMap<_, _> = rows.iter().map(|row| (row.key(), row)).collect();
        let (mut changed, mut updated) = (HashMap::<_, MastraSpan>::default(), Vec::new());
        for (key, index, patch) in patches {
            let old = match (changed.get(&key), stored.get(&key)) {
                (Some(record), _) => record.fields.clone(),
                (None, Some(row)) => row.record(),
                (None, None) => continue,
            };
            if updates.only_running && old.get("endedAt").is_some() {
                continue;
            }
            updated.push(patch.only(&["traceId", "spanId"]));
            let record = patched(old, patch).map_err(|error| error.at("spans", index))?;
            changed.insert(key, record);
        }
        // The copy that was read may be from another server's clock, or from before ours stepped
        // back. This update must outrank it, and later saves must outrank this update.
        for row in changed.keys().filter_map(|key| stored.get(key)) {
            self.saves.advance_past(row.received_micros());
        }
        self.write(changed.into_values().collect(), guard).await?;
        Ok(Updated(updated))
    }

    async fn write(&self, records: Vec<MastraSpan>, guard: SpanGuard) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.pipeline.check_rate()?;
        let weight = records.iter().map(MastraSpan::weight).sum();
        let request = sized_work(weight, || {
            Request::check::<Traces>(to_otlp::encode(records))
        });
        let request = request.map_err(|error| Error::invalid("spans", error.to_string()))?;
        let request = self.pipeline.signal().screen(request);
        let request = request.map_err(|error| Error::invalid("spans", error.to_string()))?;
        if request.findings.rejected_items > 0 {
            return Err(Error::invalid(
                "spans",
                request.findings.message::<Traces>(),
            ));
        }
        let (pipeline, saves) = (self.pipeline.clone(), self.saves.clone());
        // The journal completes the write even if the caller disconnects, so a task holds the lock
        // until then.
        let written = tokio::spawn(async move {
            let (_guard, arrival) = (guard, saves.begin(1));
            let entry = SpanEntry::MastraSpans(request.bytes).received_at(arrival.micros);
            pipeline.write(entry, &request.trace_ids).await
        });
        let written = written
            .await
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        Ok(written?)
    }
}

/// An update cannot change the start, which is part of the table's key. Nor can it add or remove
/// the parent, because lists filter for roots before they pick the latest copy.
fn patched(old: Object, mut patch: Object) -> Result<MastraSpan> {
    patch.take("createdAt");
    if patch.get("endedAt").is_none() {
        patch.take("endedAt");
    }
    let old = MastraSpan::check(old)?;
    let mut fields = old.fields.clone();
    fields.merge(patch);
    let new = MastraSpan::check(fields)?;
    if new.start != old.start {
        return Err(Error::invalid("startedAt", "cannot be changed"));
    }
    if new.fields.get("parentSpanId").is_some() != old.fields.get("parentSpanId").is_some() {
        return Err(Error::invalid("parentSpanId", "cannot be added or removed"));
    }
    if old.has_ended() && !new.has_ended() {
        return Err(Error::invalid(
            "isEvent",
            "can be removed only together with an endedAt",
        ));
    }
    Ok(new)
}
