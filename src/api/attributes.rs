//! The attribute keys that spans have, and the values of one key.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::params::{self, PageParams, RangeParams};
use super::problem::{Path, Problem, Query};
use super::routing::{Route, get, unescape_id};
use crate::signals::spans::query::{AttributeScope, Completion};

/// Those that the filter `attr` tests.
const DEFAULT_SCOPES: [AttributeScope; 3] = [
    AttributeScope::Span,
    AttributeScope::Resource,
    AttributeScope::Event,
];

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/attributes",
            "List the attribute keys of the spans that meet the filters, the most frequent first",
            list_keys,
        )
        .named("list_attributes"),
        get(
            "/attributes/{key}/values",
            "List an attribute's values in the spans that meet the filters, the most frequent first",
            list_values,
        )
        .named("list_attribute_values")
        .describe(|it| it.explain_parameter("key", "The attribute's key, without a scope")),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CompletionParams {
    /// `span`, `resource`, `event`, `link` or `instrumentation`. By default the first three.
    scope: Option<String>,
    /// Only the keys or values that contain this text, ignoring case.
    contains: Option<String>,
}

impl CompletionParams {
    fn read(self, page: &PageParams) -> Result<Completion, Problem> {
        let names = AttributeScope::ALL.map(AttributeScope::name);
        let scope = params::read("scope", &self.scope, |text| params::one_of(&names, text))?;
        Ok(Completion {
            scopes: match scope {
                Some(place) => vec![AttributeScope::ALL[usize::from(place)]],
                None => DEFAULT_SCOPES.into(),
            },
            contains: self.contains.unwrap_or_default(),
            paging: page.read()?,
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttributeList {
    pub attributes: Vec<AttributeKey>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttributeKey {
    pub key: String,
    pub scope: String,
    /// Of spans.
    pub count: u64,
}

async fn list_keys(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(wanted): Query<CompletionParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<AttributeList>, Problem> {
    let (filter, wanted) = (filter.read(&range)?, wanted.read(&page)?);
    let found = app.reader.attribute_keys(&filter, &wanted).await?;
    let attributes = found.items.into_iter().map(|found| AttributeKey {
        key: found.key,
        scope: found.scope,
        count: found.spans,
    });
    Ok(Json(AttributeList {
        attributes: attributes.collect(),
        has_more: found.has_more,
    }))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttributeValueList {
    pub values: Vec<AttributeValue>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttributeValue {
    /// As text. Values of over 1,024 bytes are grouped by their start, and end in `…`.
    pub value: String,
    /// `string`, `int`, `float`, `bool`, `bytes`, `array`, `map` or `null`.
    pub r#type: String,
    pub scope: String,
    /// Of spans.
    pub count: u64,
}

async fn list_values(
    app: &App,
    Path(key): Path<String>,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(wanted): Query<CompletionParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<AttributeValueList>, Problem> {
    let (filter, wanted) = (filter.read(&range)?, wanted.read(&page)?);
    let key = unescape_id(&key);
    let found = app.reader.attribute_values(&filter, key, &wanted).await?;
    let values = found.items.into_iter().map(|found| AttributeValue {
        r#type: found.type_name().into(),
        value: found.text,
        scope: found.scope,
        count: found.spans,
    });
    Ok(Json(AttributeValueList {
        values: values.collect(),
        has_more: found.has_more,
    }))
}
