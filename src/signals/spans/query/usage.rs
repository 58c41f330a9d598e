//! Tokens and their cost, from the view that counts each only once.

use serde::Deserialize;

use super::super::{Error, SpanReader};
use super::filter::Conditions;
use super::statistics::time_key;
use super::{Page, Paging, TimeRange};
use crate::config::settings::Price;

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
    ) -> Result<(TokenTotals, Page<TokenTotals>), Error> {
        self.backlog.wait_for_all().await?;
        let groups = self
            .add_up(filter, keys, step_seconds, &paging.sql())
            .await?;
        let groups = paging.cut(groups);
        // The view is slow to plan, so it is asked again only if there are groups on other pages.
        let total = match paging.page == 0 && !groups.has_more {
            true => TokenTotals::sum(&groups.items),
            false => TokenTotals::sum(&self.add_up(filter, &[], step_seconds, "").await?),
        };
        Ok((total, groups))
    }

    async fn add_up(
        &self,
        filter: &UsageFilter,
        keys: &[UsageKey],
        step: u64,
        page: &str,
    ) -> Result<Vec<TokenTotals>, Error> {
        let mut conditions = Conditions::default();
        conditions.add(filter.range.sql());
        conditions.equal("model", &filter.model);
        conditions.equal("agent", &filter.agent);
        conditions.equal("service", &filter.service);
        for (column, text) in [
            ("thread_id", &filter.thread_id),
            ("user_id", &filter.user_id),
        ] {
            conditions.equal(column, text);
            // Follows from the line above, and lets the view leave other traces unread.
            conditions.in_trace(column, text);
        }
        let cost = cost_of_call(self.prices.all(), &mut conditions);
        let time = time_key(keys.contains(&UsageKey::Time).then_some(step));
        let selected = NAMED_KEYS.map(|(key, column)| match keys.contains(&key) {
            true => format!("u.{column} AS {column}"),
            false => format!("'' AS {column}"),
        });
        let (selected, named) = (
            selected.join(", "),
            NAMED_KEYS.map(|(_, column)| column).join(", "),
        );
        let ((since, until), matching) = (filter.range.seconds(), conditions.sql());
        let query = self.clickhouse.select(&format!(
            "SELECT {time} AS time_seconds, {selected}, count() AS calls,
                sum(input_tokens) AS input, sum(output_tokens) AS output,
                sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write,
                sum(reasoning_tokens) AS reasoning,
                sum(ifNull(call_cost, 0)) AS cost, countIf(call_cost IS NULL) AS unpriced_calls
             FROM (SELECT *, {cost} AS call_cost
                FROM model_usage_between(since = {since}, until = {until}) WHERE {matching}) AS u
             GROUP BY time_seconds, {named} HAVING calls > 0
             ORDER BY time_seconds, input + output DESC, {named} {page}"
        ));
        Ok(self.clickhouse.fetch(conditions.apply(query)).await?)
    }
}

/// By the first price that fits the model, or NULL.
fn cost_of_call(prices: &[Price], values: &mut Conditions) -> String {
    let mut list = |data_type, of: fn(&Price) -> serde_json::Value| {
        values.bind(data_type, Vec::from_iter(prices.iter().map(of)))
    };
    let models = list("Array(String)", |price| price.model.clone().into());
    let rates = list("Array(Array(Float64))", |price| {
        let cached = [price.cache_read, price.cache_write].map(|rate| rate.unwrap_or(price.input));
        vec![price.input, cached[0], cached[1], price.output].into()
    });
    format!(
        "if((arrayFirstIndex(priced -> priced = model
                OR (endsWith(priced, '*') AND startsWith(model, left(priced, -1))), {models}) AS price) = 0,
            NULL,
            (({rates}[price] AS rate)[1] * (toInt64(input_tokens) - cache_read_tokens - cache_write_tokens)
                + rate[2] * cache_read_tokens + rate[3] * cache_write_tokens + rate[4] * output_tokens) / 1e6)"
    )
}
