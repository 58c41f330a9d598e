//! Bringing the table of model calls up to date with a piece whose spans are stored.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use quick_cache::sync::Cache;

use super::echoes::{self, ECHO};
use super::logged::{self, LoggedCall};
use super::read_back::{self, Stored};
use super::row::{self, CallRow, TABLE};
use super::{marks, twins};
use crate::clickhouse::{ClickHouse, Error, sql};
use crate::signals::spans::block::{ENDED, Outline, Role, Seen, SeenTrace};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::Places;
use crate::support::work::sized_work;

const TRACES_PER_READ: usize = 2000;
/// A trace that is known to have more copies is no longer read whole for each new piece.
const MAX_WHOLE_TRACE: usize = 20_000;
const REMEMBERED_LARGE_TRACES: usize = 10_000;
/// Pricing a call is about as much work as copying this many bytes.
const WORK_PER_SPAN: usize = 2048;

pub struct Settler {
    large: Cache<TraceId, ()>,
}

impl Default for Settler {
    fn default() -> Self {
        let large = Cache::new(REMEMBERED_LARGE_TRACES);
        Self { large }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Sight {
    WholeTrace,
    /// Spans that are out of sight may have been the reason for what the stored rows say.
    Part,
}

impl Settler {
    /// For a new piece. Retries until it is done.
    pub async fn settle(&self, clickhouse: &ClickHouse, seen: Seen) -> Result<(), Error> {
        self.settle_where(clickhouse, seen, stands_alone).await
    }

    /// For the calls of a piece of log records. Retries until it is done.
    pub async fn settle_logged(
        &self,
        clickhouse: &ClickHouse,
        calls: Vec<LoggedCall>,
    ) -> Result<(), Error> {
        let rows = sized_work(calls.len() * WORK_PER_SPAN, || {
            Vec::from_iter(calls.into_iter().map(CallRow::from))
        });
        let seen = logged::traces_of(&rows);
        insert(clickhouse, rows).await?;
        self.settle_again(clickhouse, seen).await
    }

    /// For spans that were stored long ago, when no marks may have been left for their traces.
    pub(super) async fn settle_again(
        &self,
        clickhouse: &ClickHouse,
        seen: Seen,
    ) -> Result<(), Error> {
        self.settle_where(clickhouse, seen, |_| false).await
    }

    async fn settle_where(
        &self,
        clickhouse: &ClickHouse,
        seen: Seen,
        may_stand_alone: fn(&SeenTrace) -> bool,
    ) -> Result<(), Error> {
        let shared = marks::exchange(clickhouse, &seen).await?;
        let (mut alone, mut unsettled) = (Vec::new(), Vec::new());
        for trace in seen.traces.into_values() {
            match (shared.contains(&trace.trace_id), trace.role) {
                (false, Role::Calls) if may_stand_alone(&trace) => alone.push(trace),
                (true, _) | (_, Role::Calls) => unsettled.push(trace),
                _ => {}
            }
        }
        let work = alone.iter().map(|trace| trace.spans.len()).sum::<usize>() * WORK_PER_SPAN;
        let mut rows = sized_work(work, || {
            Vec::from_iter(alone.into_iter().flat_map(from_memory))
        });

        let is_large = |trace: &SeenTrace| self.large.contains_key(&trace.trace_id);
        let (large, ordinary): (Vec<_>, Vec<_>) = unsettled.into_iter().partition(is_large);
        let mut groups = Vec::from_iter(ordinary.chunks(TRACES_PER_READ).chain(large.chunks(1)));
        while let Some(group) = groups.pop() {
            match clickhouse
                .persist(TABLE, || self.changes(clickhouse, group))
                .await?
            {
                Some(changes) => rows.extend(changes),
                None => groups.extend(group.chunks(group.len().div_ceil(2))),
            }
            if rows.len() > MAX_WHOLE_TRACE {
                insert(clickhouse, std::mem::take(&mut rows)).await?;
            }
        }
        insert(clickhouse, rows).await
    }

    /// The rows that differ from the stored ones. `None` if the traces must be read in smaller groups.
    async fn changes(
        &self,
        clickhouse: &ClickHouse,
        traces: &[SeenTrace],
    ) -> Result<Option<Vec<CallRow>>, Error> {
        let select = |sql| clickhouse.select_for_insert(sql).for_few_granules();
        let now = select(sql!("SELECT toUInt64(toUnixTimestamp64Micro(now64(6)))"));
        let now = clickhouse.fetch::<u64>(now).await?.pop().unwrap_or(0);
        let ids = Vec::from_iter(traces.iter().map(|trace| trace.trace_id));
        let places = Places::find(clickhouse, &ids, select).await?;

        let (mut stored, sight) = match traces {
            [trace] if self.large.contains_key(&trace.trace_id) => {
                let Some(extent) = places.extent(trace.trace_id) else {
                    return Ok(Some(Vec::new()));
                };
                match read_back::part(clickhouse, &extent.within(trace.nearby_buckets())).await? {
                    Some(stored) => (stored, Sight::Part),
                    None => {
                        return Ok(Some(row::count(
                            trace.trace_id,
                            &current(trace.spans.clone()),
                        )));
                    }
                }
            }
            _ => match read_back::whole(clickhouse, &places).await? {
                Some(stored) => (stored, Sight::WholeTrace),
                None => {
                    if let [trace] = traces {
                        self.large.insert(trace.trace_id, ());
                    }
                    return Ok(None);
                }
            },
        };
        let mut rows = Vec::new();
        for trace in traces {
            // A deleted trace has nothing stored.
            let Some(stored) = stored.remove(&trace.trace_id) else {
                continue;
            };
            if stored.spans.len() > MAX_WHOLE_TRACE {
                self.large.insert(trace.trace_id, ());
            }
            let work = stored.spans.len() * WORK_PER_SPAN;
            rows.extend(sized_work(work, || differences(trace, stored, sight, now)));
        }
        Ok(Some(rows))
    }
}

/// A span that has not ended may be outranked by a copy that left no mark.
fn stands_alone(trace: &SeenTrace) -> bool {
    trace.spans.iter().all(|span| span.version & ENDED != 0) && trace.is_connected()
}

fn from_memory(trace: SeenTrace) -> Vec<CallRow> {
    row::count(trace.trace_id, &current(trace.spans))
}

/// The current copy of each span. Among equals, the first.
fn current(mut spans: Vec<Outline>) -> Vec<Outline> {
    spans.sort_by_key(|span| (span.span_id, Reverse(span.version)));
    spans.dedup_by_key(|span| span.span_id);
    spans
}

fn differences(trace: &SeenTrace, stored: Stored, sight: Sight, now: u64) -> Vec<CallRow> {
    let mut copies = stored.spans;
    restore_response_ids(&mut copies, &stored.calls);
    // The piece's own come first, because a recount knows more of them than their columns say.
    let spans = current(trace.spans.iter().cloned().chain(copies).collect());
    let rows = stored.calls.iter().chain(&stored.events);
    let version = rows.map(|row| row.version % ECHO + 1).fold(now, u64::max);
    // Stored again even if unchanged, since a crash may have come before their twins were looked for.
    let own = HashSet::from_iter(trace.spans.iter().map(|span| span.span_id));
    let mut old = HashMap::from_iter(stored.calls.into_iter().map(|row| (row.key(), row)));
    let mut changed = logged::charge(stored.events, &spans);
    for mut row in row::count(trace.trace_id, &spans) {
        if let Some(old) = old.remove(&row.key()) {
            if sight == Sight::Part && old.span_version == row.span_version {
                keep_what_was_known(&mut row, &old);
            }
            row.version = old.version;
            if old.version == ECHO || (row == old && !own.contains(&row.span_id)) {
                continue;
            }
        }
        changed.push(row);
    }
    // These spans were sent again, without their usage or with a start in another bucket.
    for mut row in old.into_values().filter(|row| row.counts) {
        row.counts = false;
        changed.push(row);
    }
    changed.iter_mut().for_each(|row| row.version = version);
    changed
}

/// Spans from before schema 11 have no response id in their columns. A recount left it in their calls.
fn restore_response_ids(spans: &mut [Outline], calls: &[CallRow]) {
    let calls = HashMap::from_iter(
        calls
            .iter()
            .map(|row| ((row.span_id, row.span_version), row)),
    );
    for span in spans {
        if let Some(facts) = &mut span.facts
            && facts.genai.response_id.is_empty()
            && let Some(row) = calls.get(&(span.span_id, span.version))
        {
            facts.genai.response_id.clone_from(&row.response_id);
        }
    }
}

fn keep_what_was_known(row: &mut CallRow, old: &CallRow) {
    row.counts &= old.counts;
    for (name, known) in [
        (&mut row.agent, &old.agent),
        (&mut row.thread_id, &old.thread_id),
        (&mut row.user_id, &old.user_id),
    ] {
        if !known.is_empty() {
            name.clone_from(known);
        }
    }
}

async fn insert(clickhouse: &ClickHouse, rows: Vec<CallRow>) -> Result<(), Error> {
    if rows.is_empty() {
        return Ok(());
    }
    clickhouse.insert(&row::encode(&rows)).await?;
    twins::merge(clickhouse, &rows).await?;
    let echoes = echoes::find(clickhouse, &rows).await?;
    if echoes.is_empty() {
        return Ok(());
    }
    clickhouse.insert(&row::encode(&echoes)).await
}
