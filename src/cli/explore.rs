//! `attributes`, `stats` and `compare`: figures of the spans that meet a search's filters.

use anyhow::Result;
use clap::Args;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::filters::Filters;
use super::table;
use crate::api::attributes::{AttributeList, AttributeValueList};
use crate::api::compare::SpanComparison;
use crate::api::escape_segment;
use crate::api::statistics::{Stats, StatsGroup};
use crate::support::clock;

const NO_SPANS: &str = "No span matches.";

#[derive(Args)]
struct Question {
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    filters: Filters,
}

impl Question {
    /// `None` if the answer was printed as JSON.
    async fn ask<Answer: serde::de::DeserializeOwned>(
        self,
        common: &Common,
        path: &str,
        others: &[(&str, Option<String>)],
    ) -> Result<Option<Answer>> {
        let client = Client::connect(common, self.server)?;
        let request = self.filters.get(&client, path)?.query(others);
        client.read_or_print(request, self.json).await
    }
}

fn tell_of_more(has_more: bool) {
    if has_more {
        eprintln!("There are more. --limit shows them.");
    }
}

#[derive(Args)]
pub struct AttributesArgs {
    /// List this attribute's values [default: list the keys]
    key: Option<String>,
    /// span, resource, event, link or instrumentation [default: the first three]
    #[arg(long)]
    scope: Option<String>,
    /// Only the keys or values that contain this, ignoring case
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// How many, the most frequent first
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    #[command(flatten)]
    question: Question,
}

pub async fn attributes(common: &Common, args: AttributesArgs) -> Result<()> {
    let others = [
        ("scope", args.scope),
        ("contains", args.contains),
        ("perPage", Some(args.limit.to_string())),
    ];
    let Some(key) = args.key else {
        let found = args.question.ask(common, "/attributes", &others).await?;
        let Some(AttributeList {
            attributes,
            has_more,
        }) = found
        else {
            return Ok(());
        };
        let rows = attributes.into_iter();
        let rows = rows.map(|it| vec![it.count.to_string(), it.scope, it.key]);
        return list(&["SPANS", "SCOPE", "KEY"], rows.collect(), has_more);
    };
    let path = format!("/attributes/{}/values", escape_segment(&key));
    let found = args.question.ask(common, &path, &others).await?;
    let Some(AttributeValueList { values, has_more }) = found else {
        return Ok(());
    };
    let rows = values.into_iter();
    let rows = rows.map(|it| vec![it.count.to_string(), it.scope, it.r#type, it.value]);
    list(
        &["SPANS", "SCOPE", "TYPE", "VALUE"],
        rows.collect(),
        has_more,
    )
}

fn list(header: &[&str], rows: Vec<Vec<String>>, has_more: bool) -> Result<()> {
    match rows.is_empty() {
        true => eprintln!("No span that matches has such an attribute."),
        false => table::print(header, 1, rows)?,
    }
    tell_of_more(has_more);
    Ok(())
}

#[derive(Args)]
pub struct StatsArgs {
    /// Any of time, service, name and attr:KEY, with commas
    #[arg(long, value_name = "KEYS", default_value = "service")]
    group_by: Vec<String>,
    /// The width of a group of time, such as 5m
    #[arg(long, value_name = "DURATION")]
    step: Option<String>,
    /// How many groups
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    #[command(flatten)]
    question: Question,
}

/// Each heading with its value.
fn keys_of(group: &StatsGroup) -> Vec<(&str, String)> {
    let fixed = [
        ("TIME", &group.time),
        ("SERVICE", &group.service),
        ("NAME", &group.name),
    ];
    let fixed = fixed.into_iter().filter(|(_, value)| value.is_some());
    let attributes = group.attributes.iter().map(|(key, value)| (&**key, value));
    let text = |value: &Option<String>| value.clone().unwrap_or_else(|| "(none)".into());
    let all = fixed.chain(attributes);
    all.map(|(name, value)| (name, text(value))).collect()
}

fn figures_of(group: &StatsGroup) -> Vec<String> {
    let mut row = vec![
        group.span_count.to_string(),
        group.error_count.to_string(),
        percent(group.error_count as f64 / group.span_count as f64),
    ];
    let percentiles = [group.p50_ms, group.p95_ms, group.p99_ms];
    row.extend(percentiles.map(|millis| millis.map(clock::duration).unwrap_or_default()));
    row
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub async fn stats(common: &Common, args: StatsArgs) -> Result<()> {
    let others = [
        ("groupBy", Some(args.group_by.join(","))),
        ("step", args.step),
        ("perPage", Some(args.limit.to_string())),
    ];
    let found = args.question.ask::<Stats>(common, "/stats", &others);
    let Some(stats) = found.await? else {
        return Ok(());
    };
    let Some(first) = stats.groups.first() else {
        eprintln!("{NO_SPANS}");
        return Ok(());
    };
    let mut header = vec!["SPANS", "ERRORS", "FAILED", "P50", "P95", "P99"];
    let figures = header.len();
    header.extend(keys_of(first).into_iter().map(|(name, _)| name));
    let mut rows = Vec::from_iter(stats.groups.iter().map(|group| {
        let keys = keys_of(group).into_iter().map(|(_, value)| value);
        figures_of(group).into_iter().chain(keys).collect()
    }));
    let mut total = figures_of(&stats.total);
    total.push("(all)".into());
    total.resize(header.len(), String::new());
    rows.push(total);
    table::print(&header, figures, rows)?;
    tell_of_more(stats.has_more);
    Ok(())
}

#[derive(Args)]
#[command(
    after_help = "--service, --name, --kind, --from and --to say which spans are compared. \
    The other filters and --slowest select among those. Without any, the failed spans are selected."
)]
pub struct CompareArgs {
    /// Select the slowest spans, as a percentage such as 5
    #[arg(long, value_name = "PERCENT")]
    slowest: Option<String>,
    /// How many values, the most telling first
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    #[command(flatten)]
    question: Question,
}

pub async fn compare(common: &Common, args: CompareArgs) -> Result<()> {
    let others = [
        ("slowest", args.slowest),
        ("limit", Some(args.limit.to_string())),
    ];
    let found = args.question.ask(common, "/compare", &others).await?;
    let Some::<SpanComparison>(found) = found else {
        return Ok(());
    };
    let (selected, others) = (found.selection.span_count, found.baseline.span_count);
    let slow = found.min_duration_ms.map(clock::duration);
    let slow = slow.map_or(String::new(), |least| format!(" of {least} or more"));
    eprintln!("{selected} span(s){slow} are selected, against {others} other(s).");
    let rows = Vec::from_iter(found.values.into_iter().map(|it| {
        let shares = [it.selection_share, it.baseline_share].map(percent);
        let value = format!("{} = {}", it.key, it.value);
        shares.into_iter().chain([it.scope, value]).collect()
    }));
    match rows.is_empty() {
        true => eprintln!("No value sets them apart by more than chance would."),
        false => table::print(&["SELECTED", "OTHERS", "SCOPE", "VALUE"], 2, rows)?,
    }
    tell_of_more(found.has_more);
    Ok(())
}
