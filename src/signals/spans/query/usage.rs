//! Tokens and their cost, summed over the table of model calls.

use std::collections::HashMap;

use serde::Deserialize;

use super::error::Result;
use super::filter::TimeRange;
use super::paging::{Page, Paging};
use super::source;
use super::statistics::time_key;
use crate::clickhouse::{Lane, Sql, sql};
use crate::genai::Prices;
use crate::signals::spans::block::MAX_SERVICE_CHARS;
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::stored::StoredSpan;

#[derive(Clone, Copy, PartialEq)]
pub enum UsageKey {
    Time,
    Model,
    Provider,
    Agent,
    Thread,
    User,
    Service,
    Trace,
    Span,
}

const NAMED_KEYS: [(UsageKey, &str); 8] = [
    (UsageKey::Model, "model"),
    (UsageKey::Provider, "provider"),
    (UsageKey::Agent, "agent"),
    (UsageKey::Thread, "thread_id"),
    (UsageKey::User, "user_id"),
    (UsageKey::Service, "service"),
    (UsageKey::Trace, "trace_id"),
    (UsageKey::Span, "span_id"),
];

/// What puts a group at the top of a list. Tokens break a tie.
#[derive(Clone, Copy, Default)]
pub enum UsageRank {
    Cost,
    #[default]
    Tokens,
    Calls,
    Input,
    CacheRead,
    Output,
    Reasoning,
}

/// Over calls that are named `u`.
const SUMS: &str = "count() AS calls, sum(input_tokens) AS input, sum(output_tokens) AS output,
    sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write,
    sum(reasoning_tokens) AS reasoning,
    sum(ifNull(u.cost, 0)) AS cost, countIf(u.cost IS NULL) AS unpriced_calls";

#[derive(Default, Clone)]
pub struct UsageFilter {
    pub range: TimeRange,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub thread_id: Option<String>,
    pub user_id: Option<String>,
    pub service: Option<String>,
    pub trace_ids: Option<Vec<TraceId>>,
    pub span_ids: Option<Vec<SpanId>>,
    /// A key other than the time, with the names that it may have.
    pub among: Option<(UsageKey, Vec<String>)>,
    pub rank: UsageRank,
}

/// Keys that are not grouped by are zero or empty.
#[derive(clickhouse::Row, Deserialize, Default)]
pub struct TokenTotals {
    pub time_seconds: u64,
    pub model: String,
    pub provider: String,
    pub agent: String,
    pub thread_id: String,
    pub user_id: String,
    pub service: String,
    pub trace_id: String,
    pub span_id: String,
    pub calls: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// Of the calls that have a price.
    pub cost: f64,
    pub unpriced_calls: u64,
    /// Empty if there is no call.
    pub currency: String,
}

#[derive(clickhouse::Row, Deserialize)]
struct OfTrace {
    trace_id: TraceId,
    calls: u64,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    reasoning: u64,
    cost: f64,
    unpriced_calls: u64,
}

impl TokenTotals {
    /// `None` if no call has a price. Rounding hides the noise of adding floats.
    pub fn known_cost(&self) -> Option<f64> {
        (self.unpriced_calls < self.calls).then(|| (self.cost * 1e10).round() / 1e10)
    }

    /// What these calls of one provider and model would have cost more without the cache.
    pub fn saved_by_cache(&self, prices: &Prices, at_nanos: u64) -> Option<f64> {
        self.known_cost()?;
        let mean = |tokens: u64| (tokens as f64) / self.calls as f64;
        let call = [self.input, self.cache_read, self.cache_write].map(mean);
        let saved = prices.saved_by_cache((&self.provider, &self.model), call, at_nanos)?;
        Some(saved * (self.calls - self.unpriced_calls) as f64)
    }

    pub fn sum<'a>(groups: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for group in groups {
            total.currency.clone_from(&group.currency);
            total.calls += group.calls;
            total.input += group.input;
            total.output += group.output;
            total.cache_read += group.cache_read;
            total.cache_write += group.cache_write;
            total.reasoning += group.reasoning;
            total.cost += group.cost;
            total.unpriced_calls += group.unpriced_calls;
        }
        total
    }
}

impl SpanReader {
    /// The total, and the groups: by time, and within that by the filter's rank.
    pub async fn usage(
        &self,
        filter: &UsageFilter,
        keys: &[UsageKey],
        step_seconds: u64,
        paging: Paging,
    ) -> Result<(TokenTotals, Page<TokenTotals>)> {
        tokio::try_join!(self.backlog.wait_for_all(), self.log_backlog.wait_for_all())?;
        let filter = &self.narrowed(filter.clone()).await?;
        let groups = self
            .add_up(filter, keys, step_seconds, paging, Lane::Search)
            .await?;
        let total = match paging.page == 0 && !groups.has_more {
            true => TokenTotals::sum(&groups.items),
            false => {
                let all = self.add_up(filter, &[], step_seconds, Paging::first(1), Lane::Search);
                TokenTotals::sum(&all.await?.items)
            }
        };
        Ok((total, groups))
    }

    /// A filter for some traces needs to read only the time in which they lie.
    async fn narrowed(&self, mut filter: UsageFilter) -> Result<UsageFilter> {
        let Some(trace_ids) = &filter.trace_ids else {
            return Ok(filter);
        };
        let places = self.locate(trace_ids, Lane::Lookup).await?;
        // A trace may be known only from its logs.
        if places.trace_count() > 0 {
            filter.range = filter.range.within(places.range_of_calls());
        }
        Ok(filter)
    }

    /// The calls among `spans`, which were just read and are of one trace, by their ids in hex.
    pub async fn usage_of_spans(
        &self,
        spans: &[StoredSpan],
    ) -> Result<HashMap<String, TokenTotals>> {
        let Some(trace_id) = spans.first().map(|span| span.trace_id) else {
            return Ok(HashMap::new());
        };
        let starts = spans.iter().map(|span| span.position.start_nanos());
        let (from, to) = (starts.clone().min(), starts.max());
        let range = TimeRange { from, to }.with_logged_calls();
        let has_reports = spans.iter().any(|span| span.genai.is_report());
        if !has_reports
            && self
                .at_default_prices(&[trace_id], range, Lane::Lookup)
                .await?
                .is_empty()
        {
            return Ok(HashMap::new());
        }
        let ids = spans
            .iter()
            .map(|span| SpanId::try_from(&*span.span.span_id));
        let filter = UsageFilter {
            range,
            trace_ids: Some(vec![trace_id]),
            span_ids: Some(ids.flatten().collect()),
            ..UsageFilter::default()
        };
        let paging = Paging::first(spans.len() as u32);
        let calls = self
            .add_up(&filter, &[UsageKey::Span], 1, paging, Lane::Lookup)
            .await?;
        Ok(calls
            .items
            .into_iter()
            .map(|call| (call.span_id.clone(), call))
            .collect())
    }

    /// Of those of the traces that have calls, by their ids in hex.
    pub(super) async fn usage_of_traces(
        &self,
        trace_ids: Vec<TraceId>,
        range: TimeRange,
    ) -> Result<HashMap<String, TokenTotals>> {
        let found = self.at_default_prices(&trace_ids, range, Lane::Search);
        let found = found.await?;
        if found.is_empty() || self.prices.are_the_defaults() {
            return Ok(found);
        }
        let paging = Paging::first(trace_ids.len() as u32);
        let filter = UsageFilter {
            range,
            trace_ids: Some(trace_ids),
            ..UsageFilter::default()
        };
        let traces = self
            .add_up(&filter, &[UsageKey::Trace], 1, paging, Lane::Search)
            .await?;
        Ok(traces
            .items
            .into_iter()
            .map(|trace| (trace.trace_id.clone(), trace))
            .collect())
    }

    /// Spares planning the priced view, which takes five times as long as this query.
    async fn at_default_prices(
        &self,
        trace_ids: &[TraceId],
        range: TimeRange,
        lane: Lane,
    ) -> Result<HashMap<String, TokenTotals>> {
        let query = sql!(
            "SELECT trace_id, {sums} FROM (
                SELECT trace_id, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
                    reasoning_tokens, coalesce(reported_cost, list_cost) AS cost FROM {calls}
             ) AS u GROUP BY trace_id",
            sums = Sql::trusted(SUMS),
            calls = source::unpriced_calls(trace_ids, range),
        );
        let query = self.clickhouse.select(query).in_lane(lane);
        let totals = |row: OfTrace| TokenTotals {
            trace_id: row.trace_id.to_string(),
            calls: row.calls,
            input: row.input,
            output: row.output,
            cache_read: row.cache_read,
            cache_write: row.cache_write,
            reasoning: row.reasoning,
            cost: row.cost,
            unpriced_calls: row.unpriced_calls,
            currency: self.prices.currency.clone(),
            ..TokenTotals::default()
        };
        let found = self.clickhouse.fetch(query).await?.into_iter().map(totals);
        Ok(found.map(|it| (it.trace_id.clone(), it)).collect())
    }

    async fn add_up(
        &self,
        filter: &UsageFilter,
        keys: &[UsageKey],
        step: u64,
        paging: Paging,
        lane: Lane,
    ) -> Result<Page<TokenTotals>> {
        let selected = NAMED_KEYS.map(|(key, column)| match keys.contains(&key) {
            true => sql!("u.{column} AS {column}", column = Sql::trusted(column)),
            false => sql!("'' AS {column}", column = Sql::trusted(column)),
        });
        let named = Sql::join(", ", NAMED_KEYS.map(|(_, column)| Sql::trusted(column)));
        let rank = Sql::trusted(match filter.rank {
            UsageRank::Cost => "cost",
            UsageRank::Tokens => "input + output",
            UsageRank::Calls => "calls",
            UsageRank::Input => "input",
            UsageRank::CacheRead => "cache_read",
            UsageRank::Output => "output",
            UsageRank::Reasoning => "reasoning",
        });
        let query = sql!(
            "SELECT {time} AS time_seconds, {selected}, {sums}, {currency} AS currency
             FROM (SELECT * FROM {calls} AND {conditions}) AS u
             GROUP BY time_seconds, {named} HAVING calls > 0 {page}",
            time = time_key(keys.contains(&UsageKey::Time).then_some(step)),
            selected = Sql::join(", ", selected),
            sums = Sql::trusted(SUMS),
            currency = self.prices.currency,
            calls = source::model_calls(filter.range, &self.prices),
            conditions = filter.conditions(),
            page = paging.sql(&sql!(
                "time_seconds, {rank} DESC, input + output DESC, {named}",
                rank,
                named
            )),
            named,
        );
        let query = self.clickhouse.select(query).in_lane(lane);
        Ok(paging.cut(self.clickhouse.fetch(query).await?))
    }
}

impl UsageFilter {
    fn conditions(&self) -> Sql {
        let service = self
            .service
            .as_ref()
            .map(|name| name.chars().take(MAX_SERVICE_CHARS).collect());
        let equalities = [
            (sql!("model"), &self.model),
            (sql!("agent"), &self.agent),
            (sql!("service"), &service),
            (sql!("thread_id"), &self.thread_id),
            (sql!("user_id"), &self.user_id),
        ];
        let equal = |(column, text): (Sql, &Option<String>)| {
            Some(sql!("{column} = {text}", column, text = text.as_ref()?))
        };
        let traces = self
            .trace_ids
            .as_ref()
            .map(|ids| sql!("trace_id IN {ids}", ids));
        let spans = self.span_ids.as_ref().map(|ids| {
            let ids = Sql::number_set(ids.iter().copied().map(u64::from_le_bytes));
            sql!("reinterpretAsUInt64(unhex(span_id)) IN {ids}", ids)
        });
        let among = self.among.as_ref().and_then(|(key, names)| {
            let (_, column) = NAMED_KEYS.into_iter().find(|(it, _)| it == key)?;
            let column = Sql::trusted(column);
            Some(sql!("has({names}, {column})", names, column))
        });
        let equalities = equalities.into_iter().filter_map(equal);
        Sql::all(equalities.chain(traces).chain(spans).chain(among))
    }
}
