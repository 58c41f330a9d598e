//! Deleting Mastra's traces. A tombstone hides earlier and later copies alike, so this needs no lock.

use foldhash::HashSet;
use serde::Deserialize;

use super::events::{Confirmation, Deleted, Oldest};
use super::fields;
use super::store::{FROM_MASTRA, Observability};
use super::tenant::Tenant;
use crate::clickhouse::sql;
use crate::signals::spans::TraceId;
use crate::signals::spans::query::{self, MAX_WHOLE_SPANS, Predicate, TimeRange};
use crate::signals::spans::restore::Columns;
use crate::state::{Error, Id, Result};

const MAX_DELETED_TRACES: usize = 1000;

#[derive(clickhouse::Row, Deserialize)]
struct OfTrace {
    trace_id: TraceId,
}

impl Columns for OfTrace {}

#[derive(clickhouse::Row, Deserialize)]
struct Counted {
    trace_id: TraceId,
    spans: u64,
}

impl Observability {
    pub async fn delete_traces(&self, ids: Vec<Id>, tenant: Tenant) -> Result<()> {
        if ids.len() > MAX_DELETED_TRACES {
            let reason = format!("takes at most {MAX_DELETED_TRACES} values");
            return Err(Error::invalid("id", reason));
        }
        let mut ids = Vec::from_iter(ids.iter().map(|id| fields::trace_id(id)));
        if tenant.fields().next().is_some() {
            ids = self.traces_of(&tenant, &ids).await?;
        }
        self.delete_each(ids).await
    }

    async fn delete_each(&self, ids: Vec<TraceId>) -> Result<()> {
        let deletes = ids.iter().map(|id| self.pipeline.delete_trace(*id));
        for deleted in futures_util::future::join_all(deletes).await {
            deleted?;
        }
        Ok(())
    }

    async fn traces_of(&self, tenant: &Tenant, ids: &[TraceId]) -> Result<Vec<TraceId>> {
        let own = self.having(ids, tenant.predicate()).await?;
        let own = Vec::from_iter(own);
        let shared = self.having(&own, tenant.predicate().is(false)).await?;
        let Some(id) = shared.iter().next() else {
            return Ok(own);
        };
        let why = format!("trace {id} also has spans of others, and a trace is deleted whole");
        Err(Error::conflict("shared-trace", why))
    }

    async fn having(&self, ids: &[TraceId], wanted: Predicate) -> Result<HashSet<TraceId>> {
        let wanted = FROM_MASTRA.and(wanted);
        let copies = self.reader.copies(ids, &wanted, MAX_WHOLE_SPANS).await?;
        let too_many = || Error::TooLarge("these traces have too many spans: name fewer".into());
        let copies: Vec<OfTrace> = copies.ok_or_else(too_many)?;
        Ok(copies.iter().map(|copy| copy.trace_id).collect())
    }

    /// Deletes every trace that holds a span of Mastra's.
    pub async fn delete_all_traces(&self, confirmation: Confirmation) -> Result<()> {
        if confirmation.all != Some(true) {
            let reason = "must be true, since this deletes every trace of Mastra's";
            return Err(Error::invalid("all", reason));
        }
        self.reader.delete_matching(&FROM_MASTRA).await?;
        Ok(self.pipeline.note_deletions().await?)
    }

    /// Deletes the oldest traces in which all of Mastra's spans start before the cutoff, until
    /// `limit` of those spans are gone.
    pub async fn prune_traces(&self, oldest: Oldest) -> Result<Deleted> {
        let (before, limit) = oldest.within(MAX_DELETED_TRACES as u64)?;
        let during = |from, to| FROM_MASTRA.and(TimeRange { from, to }.predicate());
        let before = Some(fields::nanos(before));
        let old = during(None, before).and(during(before, None).for_some_span().is(false));
        let traces = sql!(
            "SELECT trace_id, uniqExact(span_id) AS spans FROM {copies}
             GROUP BY trace_id ORDER BY min(start_time), trace_id LIMIT {limit}",
            copies = query::span_copies(&old),
            limit,
        );
        let (mut ids, mut deleted) = (Vec::new(), 0);
        for Counted { trace_id, spans } in self.reader.ask(traces).await? {
            if deleted < limit {
                ids.push(trace_id);
                deleted += spans;
            }
        }
        self.delete_each(ids).await?;
        Ok(Deleted(deleted))
    }
}
