//! The rate, errors and latency of spans, in groups.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::params::{self, AccuracyParams, PageParams, RangeParams};
use super::problem::{Problem, Query};
use super::routing::{Route, get};
use super::scrape::{self, Figures, FormatParams, Gauges, Labels};
use crate::signals::spans::query::{Measures, Order, StatsKey};
use crate::support::clock::{NANOS_PER_SECOND, millis, rfc3339};

const MAX_KEYS: usize = 8;

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/stats",
            "Get the rate, errors and latency of the spans that meet the filters",
            get_stats,
        )
        .named("get_stats"),
    ]
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct StatsParams {
    /// Any of `time`, `service`, `name` and `attr:KEY`, with commas. By default `time`.
    #[serde(default)]
    #[param(required = false)]
    group_by: Vec<String>,
    /// The width of a time bucket, such as `1m`. By default, one that gives about 100 buckets.
    step: Option<String>,
}

impl StatsParams {
    fn keys(&self) -> Result<Vec<StatsKey>, Problem> {
        let mut keys = Vec::new();
        for name in params::listed(&self.group_by) {
            let key = match (name, name.strip_prefix("attr:")) {
                ("time", _) => StatsKey::Time,
                ("service", _) => StatsKey::Service,
                ("name", _) => StatsKey::Name,
                (_, Some(key)) if !key.is_empty() => StatsKey::Attribute(key.to_owned()),
                _ => {
                    let why = "takes any of time, service, name, attr:KEY";
                    return Err(Problem::invalid("groupBy", why));
                }
            };
            if !keys.contains(&key) {
                keys.push(key);
            }
            if keys.len() > MAX_KEYS {
                let why = format!("takes at most {MAX_KEYS} keys");
                return Err(Problem::invalid("groupBy", why));
            }
        }
        Ok(keys)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub total: StatsGroup,
    step_seconds: u64,
    /// Only those that have spans. With `attr:KEY` and without `time`, the largest first.
    pub groups: Vec<StatsGroup>,
    pub has_more: bool,
    /// The percentiles come from summaries, and are within 2%. Counts are always exact.
    #[serde(default)]
    pub approximate: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatsGroup {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The value of each `attr:KEY` as text, or null where it is absent or empty.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Option<String>>,
    pub span_count: u64,
    pub error_count: u64,
    pub spans_per_second: f64,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

impl StatsGroup {
    fn new(measures: Measures, keys: &[StatsKey], seconds: f64) -> Self {
        let percentile = |at: usize| measures.percentiles.get(at).copied().map(millis);
        let time = || rfc3339(measures.time_seconds * NANOS_PER_SECOND);
        let names = keys.iter().filter_map(StatsKey::attribute);
        let texts = measures.attribute_texts.into_iter();
        let texts = texts.map(|text| params::given(Some(text)));
        Self {
            time: keys.contains(&StatsKey::Time).then(time),
            attributes: names.map(str::to_owned).zip(texts).collect(),
            span_count: measures.spans,
            error_count: measures.errors,
            spans_per_second: measures.spans as f64 / seconds,
            p50_ms: percentile(0),
            p95_ms: percentile(1),
            p99_ms: percentile(2),
            service: keys
                .contains(&StatsKey::Service)
                .then_some(measures.service),
            name: keys.contains(&StatsKey::Name).then_some(measures.name),
        }
    }

    fn labels(&self) -> Labels {
        let mut labels = scrape::labels([("service", &self.service), ("name", &self.name)]);
        for (key, value) in &self.attributes {
            labels.extend(value.clone().map(|it| (scrape::attribute_label(key), it)));
        }
        labels
    }
}

fn check_labels(keys: &[StatsKey]) -> Result<(), Problem> {
    if keys.contains(&StatsKey::Time) {
        return Err(scrape::grouped_by_time());
    }
    let mut seen = BTreeSet::new();
    let attributes = keys.iter().filter_map(StatsKey::attribute);
    let mut labels = attributes.map(scrape::attribute_label);
    match labels.find(|label| !seen.insert(label.clone())) {
        Some(label) => {
            let why = format!("has two keys that would both be the label {label}");
            Err(Problem::invalid("groupBy", why))
        }
        None => Ok(()),
    }
}

fn gauges(groups: &[StatsGroup], stats: &Stats) -> Gauges {
    let mut gauges = Gauges::new("spanhouse_stats", stats.has_more);
    let help = "1 if the quantiles come from summaries, and are within 2%";
    gauges.add(
        "approximate",
        help,
        [(Labels::new(), f64::from(stats.approximate))],
    );
    let mut add = |name, help, figure: fn(&StatsGroup) -> f64| {
        gauges.add(
            name,
            help,
            groups.iter().map(|it| (it.labels(), figure(it))),
        );
    };
    add("spans", "Spans in the range", |it| it.span_count as f64);
    add("errors", "Failed spans in the range", |it| {
        it.error_count as f64
    });
    add("spans_per_second", "Their rate", |it| it.spans_per_second);
    let mut durations = Vec::new();
    for it in groups {
        for (quantile, millis) in [("0.5", it.p50_ms), ("0.95", it.p95_ms), ("0.99", it.p99_ms)] {
            let mut labels = it.labels();
            labels.push(("quantile".into(), quantile.into()));
            durations.extend(millis.map(|millis| (labels, millis / 1e3)));
        }
    }
    gauges.add("duration_seconds", "Quantiles of their duration", durations);
    gauges
}

async fn get_stats(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(grouping): Query<StatsParams>,
    Query(page): Query<PageParams>,
    Query(format): Query<FormatParams>,
    Query(accuracy): Query<AccuracyParams>,
) -> Result<Figures<Stats>, Problem> {
    let (mut keys, mut paging) = (grouping.keys()?, page.read()?);
    if format.is_scrape() {
        check_labels(&keys)?;
    } else if keys.is_empty() {
        keys.push(StatsKey::Time);
    }
    let by_time = keys.contains(&StatsKey::Time);
    // An attribute may have a value for every span, and then the first page should have the common ones.
    if !by_time && keys.iter().any(|key| key.attribute().is_some()) {
        paging.order = Order::BusiestFirst;
    }
    let step = params::read("step", &grouping.step, params::step)?;
    let filter = filter.read(&range)?;
    let found = app
        .reader
        .statistics(&filter, (&keys, step), paging, accuracy.read())
        .await?;
    let seconds = match by_time {
        true => found.step_seconds as f64,
        false => found.seconds,
    };
    let groups = found.groups.items.into_iter();
    let groups = groups.map(|group| StatsGroup::new(group, &keys, seconds));
    let stats = Stats {
        total: StatsGroup::new(found.total, &[], found.seconds),
        step_seconds: found.step_seconds,
        groups: groups.collect(),
        has_more: found.groups.has_more,
        approximate: found.is_approximate,
    };
    Ok(match (format.is_scrape(), keys.is_empty()) {
        (false, _) => Figures::Json(stats),
        (true, true) => Figures::Scrape(gauges(std::slice::from_ref(&stats.total), &stats)),
        (true, false) => Figures::Scrape(gauges(&stats.groups, &stats)),
    })
}
