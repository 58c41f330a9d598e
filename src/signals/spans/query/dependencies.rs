//! Which service calls which: by parents, by the links of consumers, and by what a span says of a
//! peer that sends no spans.

use std::cmp::Reverse;

use clickhouse::Row;
use serde::Deserialize;

use super::coverage::Accuracy;
use super::error::Result;
use super::filter::TimeRange;
use super::paging::{Order, Page, Paging};
use super::predicate::{Flag, Predicate};
use super::source::summaries;
use super::{peers, source};
use crate::clickhouse::{Query, Sql, sql};
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::NANOS_PER_SECOND;

/// How long before or after the range the other end of a call may start.
const SLACK: u64 = 3600 * NANOS_PER_SECOND;
/// The same for a summary, which would otherwise cost a scan of 25 buckets.
const SUMMARY_SLACK: u64 = BUCKET_SECONDS as u64 * NANOS_PER_SECOND;

#[derive(Row, Deserialize)]
pub struct Dependency {
    pub parent: String,
    pub child: String,
    /// An inferred end is no service, and is known only from the spans of the other end.
    pub parent_is_inferred: bool,
    pub child_is_inferred: bool,
    pub calls: u64,
    pub errors: u64,
}

impl Dependency {
    pub fn is_inferred(&self) -> bool {
        self.parent_is_inferred || self.child_is_inferred
    }
}

pub struct Dependencies {
    pub page: Page<Dependency>,
    /// A call whose two ends start over five minutes apart may then be missing.
    pub is_approximate: bool,
}

impl SpanReader {
    /// Those between services, and the inferred ones. Each kind is a query of its own, because
    /// two joins in one would need twice the memory.
    pub async fn dependencies(
        &self,
        range: TimeRange,
        paging: Paging,
        accuracy: Accuracy,
    ) -> Result<Dependencies> {
        self.backlog.wait_for_all().await?;
        let coverage = self.coverage(range, accuracy).await?;
        let (between, inferred) = match &coverage {
            None => {
                let spans = Spans::within(&[range], SLACK);
                (spans.calls_between_services(), spans.inferred_calls())
            }
            Some(coverage) => with_summaries(&coverage.buckets, &Spans::near(&coverage.rest)),
        };
        let skipped = paging.page.saturating_mul(paging.per_page);
        let from_the_top = Paging {
            page: 0,
            per_page: skipped.saturating_add(paging.per_page),
            ..paging
        };
        let (between, inferred) = tokio::try_join!(
            self.count_calls(between, from_the_top),
            self.count_calls(inferred, from_the_top),
        )?;
        let mut all = between.items;
        all.extend(inferred.items);
        all.sort_by(|a, b| (&a.parent, &a.child).cmp(&(&b.parent, &b.child)));
        if let Order::BusiestFirst = paging.order {
            all.sort_by_key(|dependency| Reverse(dependency.calls));
        }
        let mut page = paging.cut(all.into_iter().skip(skipped as usize).collect());
        page.has_more |= between.has_more || inferred.has_more;
        let is_approximate = coverage.is_some();
        Ok(Dependencies {
            page,
            is_approximate,
        })
    }

    /// Always exact.
    pub async fn dependencies_between_services(
        &self,
        range: TimeRange,
        paging: Paging,
    ) -> Result<Page<Dependency>> {
        self.backlog.wait_for_all().await?;
        let spans = Spans::within(&[range], SLACK);
        self.count_calls(spans.calls_between_services(), paging)
            .await
    }

    async fn count_calls(&self, by_bucket: Sql, paging: Paging) -> Result<Page<Dependency>> {
        let query = self.clickhouse.select(sql!(
            "SELECT parent, child, parent_is_inferred, child_is_inferred,
                sum(r.calls) AS calls, sum(r.errors) AS errors
             FROM ({by_bucket}) AS r GROUP BY parent, child, parent_is_inferred, child_is_inferred {page}",
            by_bucket,
            page = paging.sql_by(&sql!("calls"), &sql!("parent, child")),
        ));
        let query = with_room_for_joins(query, self.clickhouse.limits().query_memory);
        Ok(paging.cut(self.clickhouse.fetch(query).await?))
    }
}

/// These spill to disk, where they would otherwise meet the memory limit.
pub(super) fn with_room_for_joins(query: Query, memory: u64) -> Query {
    query
        .with_setting("join_algorithm", "grace_hash")
        .with_setting("max_bytes_in_join", (memory / 4).to_string())
        .with_setting(
            "max_bytes_before_external_group_by",
            (memory / 2).to_string(),
        )
}

/// The calls between services, and the inferred ones. A peer is none if it sent spans at any time.
fn with_summaries(buckets: &[u32], rest: &Spans) -> (Sql, Sql) {
    let of_kind = |kind: Sql, scanned: Sql| {
        sql!(
            "SELECT * FROM ({stored} UNION ALL {scanned}) WHERE {kind}",
            stored = summaries::edges(buckets),
            scanned,
            kind,
        )
    };
    let is_inferred = sql!("(parent_is_inferred OR child_is_inferred)");
    let is_peer = sql!(
        "{is_inferred} AND if(parent_is_inferred, parent, child) NOT IN ({services})",
        is_inferred,
        services = summaries::services(buckets),
    );
    (
        of_kind(
            sql!("NOT {is_inferred}", is_inferred),
            rest.calls_between_services(),
        ),
        of_kind(is_peer, rest.inferred_calls()),
    )
}

/// The spans whose calls are counted, and those among which the other ends are looked for.
pub(super) struct Spans {
    pub own: Predicate,
    around: Predicate,
}

impl Spans {
    /// As a summary sees them.
    pub fn near(ranges: &[TimeRange]) -> Self {
        Self::within(ranges, SUMMARY_SLACK)
    }

    fn within(ranges: &[TimeRange], slack: u64) -> Self {
        Self {
            own: TimeRange::any(ranges.iter().copied()),
            around: TimeRange::any(ranges.iter().map(|range| range.widened(slack))),
        }
    }

    /// A whole query for the calls and errors of each bucket and pair.
    pub fn calls_between_services(&self) -> Sql {
        by_bucket(calls_between_services(self))
    }

    /// In the same form.
    pub fn inferred_calls(&self) -> Sql {
        by_bucket(inferred_calls(self))
    }
}

/// `calls` has a row for each call.
fn by_bucket(calls: Sql) -> Sql {
    sql!(
        "SELECT bucket, CAST(r.parent, 'String') AS parent, CAST(r.child, 'String') AS child,
            parent_is_inferred, child_is_inferred, count() AS calls, countIf(failed) AS errors
         FROM ({calls}) AS r GROUP BY bucket, r.parent, r.child, parent_is_inferred, child_is_inferred",
        calls
    )
}

/// A row for each link of a span that takes messages, but for one to its own parent. The newer
/// conventions give a receiving span the kind client.
fn links(predicate: &Predicate) -> Sql {
    let consumers = sql!("kind IN ('consumer', 'client') AND links != ''");
    sql!(
        "SELECT {bucket} AS bucket, service, status, arrayJoin(arrayFilter(
            linked -> linked != cityHash64(trace_id, parent_span_id),
            arrayMap(link -> cityHash64(link.1, unhex(link.2)),
                JSONExtract(links, 'Array(Tuple(traceId String, spanId String))'))
         )) AS caller_key
         FROM {consumers}",
        bucket = Sql::trusted(summaries::BUCKET),
        consumers = source::current_among(&consumers, predicate),
    )
}

/// A message counts once for each service that links to it, though both the span that receives it
/// and the one that processes it may.
fn calls_between_services(Spans { own, around }: &Spans) -> Sql {
    sql!(
        "SELECT bucket, caller.service AS parent, callee.service AS child,
            false AS parent_is_inferred, false AS child_is_inferred, failed
         FROM (
            SELECT cityHash64(trace_id, parent_span_id) AS caller_key, service, status = 'error' AS failed,
                {bucket} AS bucket
            FROM {children}
            UNION ALL
            SELECT caller_key, service, max(status = 'error'), min(bucket) FROM ({links}) GROUP BY caller_key, service
         ) AS callee
         JOIN (SELECT cityHash64(trace_id, span_id) AS caller_key, service FROM {callers}) AS caller
         USING caller_key
         WHERE parent != child",
        bucket = Sql::trusted(summaries::BUCKET),
        children = source::current(&own.clone().and(Predicate::Is(Flag::HasParent))),
        links = links(own),
        callers = source::current(around),
    )
}

/// The spans that name a peer, less those that another span answers: one of another service, or
/// one below that tells of the same model call or the same messages. Of the spans with one
/// response id, the innermost stands for all.
fn inferred_calls(Spans { own, around }: &Spans) -> Sql {
    sql!(
        "SELECT bucket, if(parent_is_inferred, peer, call.service) AS parent,
            if(parent_is_inferred, call.service, peer) AS child,
            toBool(call.role = 'consumer') AS parent_is_inferred,
            toBool(call.role != 'consumer') AS child_is_inferred, failed
         FROM (
            SELECT cityHash64(trace_id, parent_span_id) AS caller_key, service,
                CAST(multiIf({is_model_call}, 'model', kind = 'consumer' AND links != '', 'consumer', 'other'), {roles}) AS role
            FROM {children}
            UNION ALL
            SELECT caller_key, service, CAST('other', {roles}) FROM ({links})
         ) AS answer
         RIGHT ANTI JOIN (
            SELECT cityHash64(trace_id, span_id) AS caller_key, service, status = 'error' AS failed,
                CAST('model', {roles}) AS role, provider AS peer, {bucket} AS bucket
            FROM (SELECT trace_id, span_id, start_time, service, status, provider FROM {model_calls}
                ORDER BY start_time DESC, duration_ns
                LIMIT 1 BY trace_id, if(response_id = '', toString(span_id), response_id))
            UNION ALL
            SELECT cityHash64(trace_id, span_id), service, status = 'error',
                CAST(if(kind = 'consumer', 'consumer', 'client'), {roles}), {peer} AS peer, {bucket}
            FROM (SELECT trace_id, span_id, start_time, service, status, kind, links, {clues} FROM {others})
            WHERE peer != ''
         ) AS call
         ON answer.caller_key = call.caller_key
            AND (answer.role = call.role OR (answer.service != call.service AND call.role != 'consumer'))
         WHERE peer NOT IN (SELECT service FROM {services})",
        roles = "Enum8('other' = 0, 'client' = 1, 'consumer' = 2, 'model' = 3)",
        bucket = Sql::trusted(summaries::BUCKET),
        is_model_call = peers::is_model_call(),
        children = source::copies(&around.clone().and(Predicate::Is(Flag::HasParent))),
        links = links(around),
        model_calls = source::current_among(&peers::is_model_call(), own),
        peer = peers::name(),
        clues = peers::clues(),
        others = source::current_among(&peers::may_have_name(), own),
        services = source::copies(around),
    )
}
