//! The attribute values that set a selection of spans apart from the rest.

use axum::Json;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::{Serializer, parse};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::params::{self, RangeParams};
use super::problem::{Problem, Query};
use super::routing::{Call, Description, Input, Route, get};
use crate::signals::spans::query::{Selection, Side};
use crate::support::clock::millis;

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 1000;
/// The filters that say which spans are compared. All others select among those.
const OF_BOTH_SIDES: [&str; 3] = ["service", "name", "kind"];

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/compare",
            "Rank the attribute values that set some spans apart from the rest",
            compare,
        )
        .named("compare_spans")
        .note(
            "`service`, `name`, `kind`, `from` and `to` say which spans are compared. The other \
             filters and `slowest` select among those. Without any, the failed spans are selected.",
        ),
    ]
}

/// The filters of a search, in two parts.
struct Sides {
    among: FilterParams,
    selection: Option<FilterParams>,
}

impl Input for Sides {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        // Through the struct, so that only filters are left.
        let Query(all) = Query::<FilterParams>::read(call)?;
        let all = serde_html_form::to_string(all).map_err(Problem::internal)?;
        let given = parse(all.as_bytes()).filter(|(_, value)| !value.is_empty());
        let (among, selection): (Vec<_>, _) =
            given.partition(|(name, _)| OF_BOTH_SIDES.contains(&&**name));
        let filters = |pairs: Vec<_>| {
            let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
            Query::parse(&query).map(|Query(filters)| filters)
        };
        let selection = Some(selection).filter(|pairs| !pairs.is_empty());
        Ok(Self {
            among: filters(among)?,
            selection: selection.map(filters).transpose()?,
        })
    }

    fn describe(description: &mut Description) {
        Query::<FilterParams>::describe(description);
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CompareParams {
    /// Selects the slowest spans, as a percentage such as `5`. At most 50.
    slowest: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpanComparison {
    pub selection: ComparedSpans,
    /// The rest.
    pub baseline: ComparedSpans,
    /// With `slowest`, the shortest duration that is selected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_duration_ms: Option<f64>,
    /// The most telling first. Empty if nothing sets the selection apart.
    pub values: Vec<TellingValue>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparedSpans {
    pub span_count: u64,
    /// The spans that the values' counts are taken from. A side of over 20,000 is sampled.
    pub sampled_count: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TellingValue {
    pub key: String,
    pub value: String,
    /// `span`, `resource`, or `intrinsic` for the span's `name` and `kind`.
    pub scope: String,
    pub selection_count: u64,
    pub baseline_count: u64,
    /// From 0 to 1.
    pub selection_share: f64,
    pub baseline_share: f64,
    /// How much larger the selection's share is at least, allowing for chance.
    pub score: f64,
}

impl From<Side> for ComparedSpans {
    fn from(side: Side) -> Self {
        Self {
            span_count: side.spans,
            sampled_count: side.sampled,
        }
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    let number = number.filter(|number| *number > 0.0 && *number <= 50.0);
    Ok(number.ok_or("must be a percentage above 0 and up to 50")? / 100.0)
}

fn rounded(share: f64) -> f64 {
    (share * 1e4).round() / 1e4
}

async fn compare(
    app: &App,
    sides: Sides,
    Query(range): Query<RangeParams>,
    Query(asked): Query<CompareParams>,
) -> Result<Json<SpanComparison>, Problem> {
    let limit = params::within("limit", asked.limit, DEFAULT_LIMIT, MAX_LIMIT)? as usize;
    let slowest = params::read("slowest", &asked.slowest, percentage)?;
    let filter = match (sides.selection, slowest) {
        (Some(given), _) => given,
        (None, Some(_)) => Query::parse("")?.0,
        (None, None) => Query::parse("status=error")?.0,
    };
    let (among, filter) = (sides.among.read(&range)?, filter.read(&range)?);
    let selection = Selection { filter, slowest };
    let found = app.reader.compare(&among, &selection).await?;
    let share = |count: u64, side: Side| rounded(count as f64 / side.sampled.max(1) as f64);
    let has_more = found.differences.len() > limit;
    let values = found.differences.into_iter().take(limit);
    let values = values.map(|it| TellingValue {
        selection_share: share(it.counts.selected, found.selection),
        baseline_share: share(it.counts.others, found.baseline),
        selection_count: it.counts.selected,
        baseline_count: it.counts.others,
        key: it.counts.key,
        value: it.counts.text,
        scope: it.counts.scope,
        score: rounded(it.score),
    });
    Ok(Json(SpanComparison {
        selection: found.selection.into(),
        baseline: found.baseline.into(),
        min_duration_ms: found.min_duration_nanos.map(millis),
        values: values.collect(),
        has_more,
    }))
}
