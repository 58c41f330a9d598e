//! Models' tokens, and what they cost.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::params::{self, PageParams, RangeParams, given};
use super::problem::{Problem, Query};
use super::routing::{Route, get};
use super::scrape::{self, Figures, FormatParams, Gauges, Labels};
use crate::genai::PRICE_LIST_DATE;
use crate::signals::spans::query::{TokenTotals, UsageFilter, UsageKey};
use crate::support::clock::{NANOS_PER_SECOND, rfc3339};

const DEFAULT_STEP_SECONDS: u64 = 3600;
const KEYS: &[(&str, UsageKey)] = &[
    ("model", UsageKey::Model),
    ("provider", UsageKey::Provider),
    ("agent", UsageKey::Agent),
    ("thread", UsageKey::Thread),
    ("user", UsageKey::User),
    ("service", UsageKey::Service),
    ("time", UsageKey::Time),
];

pub fn routes() -> Vec<Route> {
    vec![
        get("/usage", "Get tokens and cost", get_usage)
            .named("get_usage")
            .note("Each model call counts once, however many spans report it."),
    ]
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct UsageParams {
    /// Any of `model`, `provider`, `agent`, `thread`, `user`, `service` and `time`, with commas. By default `model`.
    #[serde(default)]
    #[param(required = false)]
    group_by: Vec<String>,
    /// The length of a group of time. By default `1h`.
    step: Option<String>,
    model: Option<String>,
    agent: Option<String>,
    thread_id: Option<String>,
    user_id: Option<String>,
    service: Option<String>,
    trace_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Usage {
    total: UsageGroup,
    /// By time, and within that the one with the most tokens first.
    groups: Vec<UsageGroup>,
    has_more: bool,
    /// Of every cost.
    currency: String,
    /// When the built-in list of prices was published.
    price_list_date: &'static str,
    /// A recount is running, so older calls may be missing or outdated.
    is_recounting: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct UsageGroup {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<String>,
    call_count: u64,
    /// Includes the cache's reads and writes.
    input_tokens: u64,
    /// Includes reasoning.
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    reasoning_tokens: u64,
    /// Of the calls that have a price, or null if none has.
    cost: Option<f64>,
    unpriced_call_count: u64,
}

impl UsageGroup {
    fn new(totals: TokenTotals, keys: &[UsageKey]) -> Self {
        let grouped = |key, text: String| keys.contains(&key).then_some(text);
        Self {
            cost: totals.known_cost(),
            time: grouped(
                UsageKey::Time,
                rfc3339(totals.time_seconds * NANOS_PER_SECOND),
            ),
            model: grouped(UsageKey::Model, totals.model),
            provider: grouped(UsageKey::Provider, totals.provider),
            agent: grouped(UsageKey::Agent, totals.agent),
            thread_id: grouped(UsageKey::Thread, totals.thread_id),
            user_id: grouped(UsageKey::User, totals.user_id),
            service: grouped(UsageKey::Service, totals.service),
            call_count: totals.calls,
            input_tokens: totals.input,
            output_tokens: totals.output,
            cache_read_tokens: totals.cache_read,
            cache_write_tokens: totals.cache_write,
            reasoning_tokens: totals.reasoning,
            unpriced_call_count: totals.unpriced_calls,
        }
    }

    fn labels(&self) -> Labels {
        scrape::labels([
            ("model", &self.model),
            ("provider", &self.provider),
            ("agent", &self.agent),
            ("thread", &self.thread_id),
            ("user", &self.user_id),
            ("service", &self.service),
        ])
    }
}

impl Usage {
    fn gauges(&self) -> Gauges {
        let mut gauges = Gauges::new("spanhouse_usage", self.has_more);
        let mut add = |name, help, count: fn(&UsageGroup) -> u64| {
            let series = self.groups.iter().map(|it| (it.labels(), count(it) as f64));
            gauges.add(name, help, series);
        };
        add("calls", "Model calls in the range", |it| it.call_count);
        add("unpriced_calls", "Calls with no price", |it| {
            it.unpriced_call_count
        });
        add("input_tokens", "With the cache's", |it| it.input_tokens);
        add("output_tokens", "With reasoning", |it| it.output_tokens);
        add("cache_read_tokens", "Part of the input", |it| {
            it.cache_read_tokens
        });
        add("cache_write_tokens", "Part of the input", |it| {
            it.cache_write_tokens
        });
        add("reasoning_tokens", "Part of the output", |it| {
            it.reasoning_tokens
        });
        let costs = self.groups.iter().filter_map(|group| {
            let mut labels = group.labels();
            labels.push(("currency".into(), self.currency.clone()));
            Some((labels, group.cost?))
        });
        gauges.add("cost", "Of the calls that have a price", costs);
        gauges
    }
}

async fn get_usage(
    app: &App,
    Query(asked): Query<UsageParams>,
    Query(range): Query<RangeParams>,
    Query(page): Query<PageParams>,
    Query(format): Query<FormatParams>,
) -> Result<Figures<Usage>, Problem> {
    let keys = params::keys(&asked.group_by, KEYS, UsageKey::Model)?;
    if format.is_scrape() && keys.contains(&UsageKey::Time) {
        return Err(scrape::grouped_by_time());
    }
    let step = params::read("step", &asked.step, params::step)?.unwrap_or(DEFAULT_STEP_SECONDS);
    let filter = UsageFilter {
        range: range.read()?,
        model: given(asked.model),
        agent: given(asked.agent),
        thread_id: given(asked.thread_id),
        user_id: given(asked.user_id),
        service: given(asked.service),
        trace_ids: params::read("traceId", &asked.trace_id, str::parse)?.map(|id| vec![id]),
        ..UsageFilter::default()
    };
    let is_recounting = app.recount.progress().is_running;
    let (total, groups) = app.reader.usage(&filter, &keys, step, page.read()?).await?;
    let usage = Usage {
        total: UsageGroup::new(total, &[]),
        groups: groups
            .items
            .into_iter()
            .map(|group| UsageGroup::new(group, &keys))
            .collect(),
        has_more: groups.has_more,
        currency: app.reader.prices().currency.clone(),
        price_list_date: PRICE_LIST_DATE,
        is_recounting,
    };
    Ok(match format.is_scrape() {
        true => Figures::Scrape(usage.gauges()),
        false => Figures::Json(usage),
    })
}
