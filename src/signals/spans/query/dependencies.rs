//! Which service calls which: by parents, by the links of consumers, and by what a span says of a
//! peer that sends no spans.

use std::cmp::Reverse;

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::TimeRange;
use super::paging::{Order, Page, Paging};
use super::predicate::{Flag, Predicate};
use super::{peers, source};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::NANOS_PER_SECOND;

/// How long before or after the range the other end of a call may start.
const SLACK: u64 = 3600 * NANOS_PER_SECOND;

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

impl SpanReader {
    /// Those between services, and the inferred ones. Each kind is a query of its own, because
    /// two joins in one would need twice the memory.
    pub async fn dependencies(&self, range: TimeRange, paging: Paging) -> Result<Page<Dependency>> {
        let skipped = paging.page.saturating_mul(paging.per_page);
        let from_the_top = Paging {
            page: 0,
            per_page: skipped.saturating_add(paging.per_page),
            ..paging
        };
        let (between, inferred) = tokio::try_join!(
            self.dependencies_between_services(range, from_the_top),
            self.count_calls(inferred_calls(range), from_the_top),
        )?;
        let mut all = between.items;
        all.extend(inferred.items);
        all.sort_by(|a, b| (&a.parent, &a.child).cmp(&(&b.parent, &b.child)));
        if let Order::BusiestFirst = paging.order {
            all.sort_by_key(|dependency| Reverse(dependency.calls));
        }
        let mut page = paging.cut(all.into_iter().skip(skipped as usize).collect());
        page.has_more |= between.has_more || inferred.has_more;
        Ok(page)
    }

    pub async fn dependencies_between_services(
        &self,
        range: TimeRange,
        paging: Paging,
    ) -> Result<Page<Dependency>> {
        self.count_calls(calls_between_services(range), paging)
            .await
    }

    /// `calls` has a row for each call.
    async fn count_calls(&self, calls: Sql, paging: Paging) -> Result<Page<Dependency>> {
        self.backlog.wait_for_all().await?;
        let query = self.clickhouse.select(sql!(
            "SELECT parent, child, parent_is_inferred, child_is_inferred,
                count() AS calls, countIf(failed) AS errors
             FROM ({calls}) GROUP BY parent, child, parent_is_inferred, child_is_inferred {page}",
            calls,
            page = paging.sql(&sql!("parent, child")),
        ));
        // These spill to disk, where they would otherwise meet the memory limit.
        let memory = self.clickhouse.limits().query_memory;
        let query = query
            .with_setting("join_algorithm", "grace_hash")
            .with_setting("max_bytes_in_join", (memory / 4).to_string())
            .with_setting(
                "max_bytes_before_external_group_by",
                (memory / 2).to_string(),
            );
        Ok(paging.cut(self.clickhouse.fetch(query).await?))
    }
}

fn around(range: TimeRange) -> Predicate {
    let from = range.from.map(|from| from.saturating_sub(SLACK));
    let to = range.to.map(|to| to.saturating_add(SLACK));
    TimeRange { from, to }.predicate()
}

/// A row for each link of a span that takes messages, but for one to its own parent. The newer
/// conventions give a receiving span the kind client.
fn links(predicate: &Predicate) -> Sql {
    let consumers = sql!("kind IN ('consumer', 'client') AND links != ''");
    sql!(
        "SELECT service, status, arrayJoin(arrayFilter(
            linked -> linked != cityHash64(trace_id, parent_span_id),
            arrayMap(link -> cityHash64(link.1, unhex(link.2)),
                JSONExtract(links, 'Array(Tuple(traceId String, spanId String))'))
         )) AS caller_key
         FROM {consumers}",
        consumers = source::current_among(&consumers, predicate),
    )
}

/// A message counts once for each service that links to it, though both the span that receives it
/// and the one that processes it may.
fn calls_between_services(range: TimeRange) -> Sql {
    sql!(
        "SELECT caller.service AS parent, callee.service AS child,
            false AS parent_is_inferred, false AS child_is_inferred, failed
         FROM (
            SELECT cityHash64(trace_id, parent_span_id) AS caller_key, service, status = 'error' AS failed
            FROM {children}
            UNION ALL
            SELECT caller_key, service, max(status = 'error') FROM ({links}) GROUP BY caller_key, service
         ) AS callee
         JOIN (SELECT cityHash64(trace_id, span_id) AS caller_key, service FROM {callers}) AS caller
         USING caller_key
         WHERE parent != child",
        children = source::current(&range.predicate().and(Predicate::Is(Flag::HasParent))),
        links = links(&range.predicate()),
        callers = source::current(&around(range)),
    )
}

/// The spans that name a peer, less those that another span answers: one of another service, or
/// one below that tells of the same model call or the same messages. Of the spans with one
/// response id, the innermost stands for all.
fn inferred_calls(range: TimeRange) -> Sql {
    sql!(
        "SELECT if(parent_is_inferred, peer, call.service) AS parent,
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
                CAST('model', {roles}) AS role, provider AS peer
            FROM (SELECT trace_id, span_id, service, status, provider FROM {model_calls}
                ORDER BY start_time DESC, duration_ns
                LIMIT 1 BY trace_id, if(response_id = '', toString(span_id), response_id))
            UNION ALL
            SELECT cityHash64(trace_id, span_id), service, status = 'error',
                CAST(if(kind = 'consumer', 'consumer', 'client'), {roles}), {peer} AS peer
            FROM {others} AND peer != ''
         ) AS call
         ON answer.caller_key = call.caller_key
            AND (answer.role = call.role OR (answer.service != call.service AND call.role != 'consumer'))
         WHERE peer NOT IN (SELECT service FROM {services})",
        roles = "Enum8('other' = 0, 'client' = 1, 'consumer' = 2, 'model' = 3)",
        is_model_call = peers::is_model_call(),
        children = source::copies(&around(range).and(Predicate::Is(Flag::HasParent))),
        links = links(&around(range)),
        model_calls = source::current_among(&peers::is_model_call(), &range.predicate()),
        peer = peers::name(),
        others = source::current_among(&peers::may_have_name(), &range.predicate()),
        services = source::copies(&around(range)),
    )
}
