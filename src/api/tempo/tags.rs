//! The names and values that a query editor offers.

use std::collections::BTreeSet;

use axum::Json;
use axum::response::{IntoResponse, Response};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::ask::Ask;
use super::field_values::field_values;
use super::values::SHORT_NAMES;
use crate::api::problem::{Path, Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::{App, params};
use crate::signals::spans::query::{AttributeScope, Completion, Filter, Paging};
use crate::traceql::Intrinsic;

const DEFAULT_LIMIT: u32 = 1000;
const MAX_LIMIT: u32 = 10_000;
const INTRINSIC: &str = "intrinsic";

pub fn routes() -> Vec<Route> {
    vec![
        get("/search/tags", "List attribute keys", names).named("tempo_list_tags"),
        get(
            "/v2/search/tags",
            "List attribute keys by scope",
            scoped_names,
        )
        .named("tempo_list_tags_v2"),
        get("/search/tag/{tag}/values", "List a field's values", values)
            .named("tempo_list_tag_values"),
        get(
            "/v2/search/tag/{tag}/values",
            "List a field's values with their types",
            typed_values,
        )
        .named("tempo_list_tag_values_v2"),
        get(
            "/v2/search/tag/{tag}/{rest}/values",
            "The same, for a name with a slash",
            values_by_parts,
        )
        .named("tempo_list_slashed_tag_values_v2"),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TagParams {
    /// For keys: one of TraceQL's scopes, or `intrinsic`.
    scope: Option<String>,
    /// The most frequent are given: 1,000, and at most 10,000.
    limit: Option<u32>,
}

impl TagParams {
    fn limit(&self) -> u32 {
        let given = self.limit.filter(|limit| *limit > 0);
        given.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)
    }

    fn completion(&self, scopes: Vec<AttributeScope>) -> Completion {
        Completion {
            scopes,
            contains: String::new(),
            paging: Paging::first(self.limit()),
        }
    }
}

/// An editor sends its query while that is being typed, so one that cannot be read narrows nothing.
async fn filter(app: &App, ask: &Ask) -> Result<Filter, Problem> {
    let mut range = ask.inclusive_range()?;
    if range.from.is_none() && range.to.is_none() {
        range = app.reader.recent_range().await?;
    }
    Ok(ask.filter(range).unwrap_or_else(|_| Filter::during(range)))
}

/// Each scope that has keys, with those.
async fn keys(
    app: &App,
    ask: &Ask,
    asked: &TagParams,
) -> Result<Vec<(&'static str, Vec<String>)>, Problem> {
    let scope =
        params::given(asked.scope.clone()).filter(|it| !["all", "none"].contains(&it.as_str()));
    let is_wanted = |name: &str| scope.as_deref().is_none_or(|it| it == name);
    let scopes = Vec::from_iter(
        AttributeScope::ALL
            .into_iter()
            .filter(|it| is_wanted(it.name())),
    );
    let mut found = Vec::new();
    if !scopes.is_empty() {
        let (filter, wanted) = (filter(app, ask).await?, asked.completion(scopes));
        let all = app.reader.attribute_keys(&filter, &wanted).await?.items;
        for name in wanted.scopes.iter().map(|it| it.name()) {
            let own = all.iter().filter(|it| it.scope == name);
            found.push((name, Vec::from_iter(own.map(|it| it.key.clone()))));
        }
    }
    if is_wanted(INTRINSIC) {
        let names = SHORT_NAMES
            .iter()
            .map(|(_, name)| *name)
            .chain(Intrinsic::names());
        found.push((INTRINSIC, names.map(str::to_owned).collect()));
    }
    if found.is_empty() {
        let why = "must be span, resource, event, link, instrumentation or intrinsic";
        return Err(Problem::invalid("scope", why));
    }
    found.retain(|(_, keys)| !keys.is_empty());
    found.iter_mut().for_each(|(_, keys)| keys.sort());
    Ok(found)
}

async fn names(
    app: &App,
    Query(ask): Query<Ask>,
    Query(asked): Query<TagParams>,
) -> Result<Response, Problem> {
    let mut scopes = keys(app, &ask, &asked).await?;
    scopes.retain(|(name, _)| *name != INTRINSIC || asked.scope.as_deref() == Some(INTRINSIC));
    let names = BTreeSet::from_iter(scopes.into_iter().flat_map(|(_, keys)| keys));
    Ok(Json(json!({"tagNames": names})).into_response())
}

async fn scoped_names(
    app: &App,
    Query(ask): Query<Ask>,
    Query(asked): Query<TagParams>,
) -> Result<Response, Problem> {
    let scopes = keys(app, &ask, &asked).await?.into_iter();
    let scopes = scopes.map(|(name, tags)| json!({"name": name, "tags": tags}));
    Ok(Json(json!({"scopes": Vec::from_iter(scopes)})).into_response())
}

async fn values_of(
    app: &App,
    tag: String,
    ask: &Ask,
    asked: &TagParams,
) -> Result<Vec<(&'static str, String)>, Problem> {
    field_values(app, &filter(app, ask).await?, tag, "", asked.limit()).await
}

async fn values(
    app: &App,
    Path(tag): Path<String>,
    Query(ask): Query<Ask>,
    Query(asked): Query<TagParams>,
) -> Result<Response, Problem> {
    let found = values_of(app, tag, &ask, &asked).await?.into_iter();
    let texts = IndexSet::<_>::from_iter(found.map(|(_, text)| text));
    Ok(Json(json!({"tagValues": Vec::from_iter(texts)})).into_response())
}

async fn typed_values(
    app: &App,
    Path(tag): Path<String>,
    Query(ask): Query<Ask>,
    Query(asked): Query<TagParams>,
) -> Result<Response, Problem> {
    let found = values_of(app, tag, &ask, &asked).await?.into_iter();
    let found = found.map(|(name, text)| json!({"type": name, "value": text}));
    Ok(Json(json!({"tagValues": Vec::from_iter(found)})).into_response())
}

/// Grafana does not escape the slash in a name such as `app.kubernetes.io/name`.
async fn values_by_parts(
    app: &App,
    Path(tag): Path<String>,
    Path(rest): Path<String>,
    ask: Query<Ask>,
    asked: Query<TagParams>,
) -> Result<Response, Problem> {
    typed_values(app, Path(format!("{tag}/{rest}")), ask, asked).await
}
