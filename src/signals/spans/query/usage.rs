//! Tokens and their cost, from the view that counts each only once.

use serde::Deserialize;

use super::error::Result;
use super::filter::TimeRange;
use super::paging::{Page, Paging};
use super::predicate::{Column, Predicate};
use super::source;
use super::statistics::time_key;
use crate::clickhouse::{Sql, sql};
use crate::config::settings::Price;
use crate::signals::spans::reader::SpanReader;

#[derive(Clone, Copy, PartialEq)]
pub enum UsageKey {
    Time,
    Model,
    Provider,
    Agent,
    Thread,
    User,
    Service,
}

const NAMED_KEYS: [(UsageKey, &str); 6] = [
    (UsageKey::Model, "model"),
    (UsageKey::Provider, "provider"),
    (UsageKey::Agent, "agent"),
    (UsageKey::Thread, "thread_id"),
    (UsageKey::User, "user_id"),
    (UsageKey::Service, "service"),
];

#[derive(Default)]
pub struct UsageFilter {
    pub range: TimeRange,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub thread_id: Option<String>,
    pub user_id: Option<String>,
    pub service: Option<String>,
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
    pub calls: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// Of the calls whose model has a price.
    pub cost: f64,
    pub unpriced_calls: u64,
}

impl TokenTotals {
    fn sum(groups: &[Self]) -> Self {
        let mut total = Self::default();
        for group in groups {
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
    /// The total, and the groups: by time, and within that the one with the most tokens first.
    pub async fn usage(
        &self,
        filter: &UsageFilter,
        keys: &[UsageKey],
        step_seconds: u64,
        paging: Paging,
    ) -> Result<(TokenTotals, Page<TokenTotals>)> {
        self.backlog.wait_for_all().await?;
        let groups = self.add_up(filter, keys, step_seconds, paging).await?;
        // The view is slow to plan, so it is asked again only if there are groups on other pages.
        let total = match paging.page == 0 && !groups.has_more {
            true => TokenTotals::sum(&groups.items),
            false => {
                let all = self.add_up(filter, &[], step_seconds, Paging::first(1));
                TokenTotals::sum(&all.await?.items)
            }
        };
        Ok((total, groups))
    }

    async fn add_up(
        &self,
        filter: &UsageFilter,
        keys: &[UsageKey],
        step: u64,
        paging: Paging,
    ) -> Result<Page<TokenTotals>> {
        let selected = NAMED_KEYS.map(|(key, column)| match keys.contains(&key) {
            true => sql!("u.{column} AS {column}", column = Sql::trusted(column)),
            false => sql!("'' AS {column}", column = Sql::trusted(column)),
        });
        let named = Sql::join(", ", NAMED_KEYS.map(|(_, column)| Sql::trusted(column)));
        let query = sql!(
            "SELECT {time} AS time_seconds, {selected}, count() AS calls,
                sum(input_tokens) AS input, sum(output_tokens) AS output,
                sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write,
                sum(reasoning_tokens) AS reasoning,
                sum(ifNull(call_cost, 0)) AS cost, countIf(call_cost IS NULL) AS unpriced_calls
             FROM (SELECT *, {cost} AS call_cost FROM {calls}) AS u
             GROUP BY time_seconds, {named} HAVING calls > 0 {page}",
            time = time_key(keys.contains(&UsageKey::Time).then_some(step)),
            selected = Sql::join(", ", selected),
            cost = cost_of_call(self.prices.all()),
            calls = filter.calls(),
            page = paging.sql(&sql!("time_seconds, input + output DESC, {named}", named)),
            named,
        );
        Ok(paging.cut(self.fetch(query).await?))
    }
}

impl UsageFilter {
    fn calls(&self) -> Sql {
        let equalities = [
            (sql!("model"), &self.model),
            (sql!("agent"), &self.agent),
            (sql!("service"), &self.service),
            (sql!("thread_id"), &self.thread_id),
            (sql!("user_id"), &self.user_id),
        ];
        let equal = |(column, text): (Sql, &Option<String>)| {
            Some(sql!("{column} = {text}", column, text = text.as_ref()?))
        };
        // These follow from the equalities, and let the view leave other traces unread.
        let named = [
            (Column::ThreadId, &self.thread_id),
            (Column::UserId, &self.user_id),
        ];
        let in_trace = |(column, text): (Column, &Option<String>)| {
            Some(column.equals(text.as_deref()?).for_some_span())
        };
        let traces = Predicate::all(named.into_iter().filter_map(in_trace));
        sql!(
            "{calls} AND {equalities}",
            calls = source::model_calls(self.range, traces),
            equalities = Sql::all(equalities.into_iter().filter_map(equal)),
        )
    }
}

/// By the first price that fits the model, or NULL.
fn cost_of_call(prices: &[Price]) -> Sql {
    let rates = prices.iter().map(|price| {
        let cached = [price.cache_read, price.cache_write].map(|rate| rate.unwrap_or(price.input));
        vec![price.input, cached[0], cached[1], price.output]
    });
    sql!(
        "if((arrayFirstIndex(priced -> priced = model
                OR (endsWith(priced, '*') AND startsWith(model, left(priced, -1))),
                CAST({models}, 'Array(String)')) AS price) = 0,
            NULL,
            ((CAST({rates}, 'Array(Array(Float64))')[price] AS rate)[1]
                    * (toInt64(input_tokens) - cache_read_tokens - cache_write_tokens)
                + rate[2] * cache_read_tokens + rate[3] * cache_write_tokens + rate[4] * output_tokens) / 1e6)",
        models = Vec::from_iter(prices.iter().map(|price| &price.model)),
        rates = Vec::from_iter(rates),
    )
}
