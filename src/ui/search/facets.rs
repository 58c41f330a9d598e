//! The values that the spans of a search have, each with its count and a link that filters by it.

use askama::Template;
use indexmap::IndexMap;

use super::filters;
use crate::api::problem::Problem;
use crate::signals::spans::query::{
    Accuracy, AttributeScope, Column, Completion, Paging, StatsKey, StatsRank,
};
use crate::ui::address::Address;
use crate::ui::visit::Visit;
use crate::ui::{attributes, format, page};

const VALUES: u32 = 10;
const KEYS: u32 = 60;
/// Longer values are prompts and the like, which no two spans share.
const MAX_FILTER_BYTES: usize = 200;

#[derive(Template, Default)]
#[template(path = "facets.html")]
struct Facets {
    facets: Vec<Facet>,
    /// The part with what takes a scan to count, which waits until it is in view.
    rest: Option<Address>,
    /// Each with its count, and the part with its values.
    keys: Vec<(String, String, Address)>,
    has_more_keys: bool,
}

struct Facet {
    /// Empty within an attribute's key.
    title: &'static str,
    values: Vec<Value>,
    has_more: bool,
}

struct Value {
    text: String,
    spans: String,
    /// Sets the filter, or takes it away if it is set.
    link: Option<Address>,
    is_chosen: bool,
}

impl Value {
    /// `test` is the value of the parameter that finds it.
    fn new(search: &Address, (name, test): (&str, &str), text: &str, spans: u64) -> Self {
        let is_chosen = search.all(name).contains(&test);
        let link = match (is_chosen, name) {
            (true, _) => search.retaining(|other, value| (other, value) != (name, test)),
            (false, "attr") => search.plus(name, test),
            (false, _) => search.with(name, test),
        };
        let can_filter = !test.is_empty() && test.trim() == test && text.len() <= MAX_FILTER_BYTES;
        Self {
            text: format::label(Some(text), "empty"),
            spans: format::count(spans),
            link: can_filter.then_some(link),
            is_chosen,
        }
    }
}

impl Facet {
    fn new<'a>(
        search: &Address,
        (title, name): (&'static str, &str),
        counts: impl Iterator<Item = (&'a str, u64)>,
        has_more: bool,
    ) -> Self {
        let counts = counts.filter(|(_, spans)| *spans > 0);
        let values = counts.map(|(text, spans)| Value::new(search, (name, text), text, spans));
        Self {
            title,
            values: values.collect(),
            has_more,
        }
    }
}

/// Those that summaries can answer.
pub async fn of_operations(visit: Visit) -> Result<String, Problem> {
    let ((filter, _), search) = (filters::closed(&visit).await?, filters::search_of(&visit));
    let spans = visit
        .spans()?
        .measurable(&filter, &[], Accuracy::BySize)
        .await?;
    let (total, services, names) = tokio::try_join!(
        spans.top(&[], StatsRank::Spans, 1),
        spans.top(&[StatsKey::Service], StatsRank::Spans, VALUES),
        spans.top(&[StatsKey::Name], StatsRank::Spans, VALUES),
    )?;
    let errors = total.items.iter().map(|it| ("error", it.errors));
    let of_services = services.items.iter().map(|it| (&*it.service, it.spans));
    let of_names = names.items.iter().map(|it| (&*it.name, it.spans));
    page::render(&Facets {
        facets: vec![
            Facet::new(&search, ("Status", "status"), errors, false),
            Facet::new(
                &search,
                ("Service", "service"),
                of_services,
                services.has_more,
            ),
            Facet::new(&search, ("Operation", "name"), of_names, names.has_more),
        ],
        rest: Some(search.at(&["parts", "facets", "keys"])),
        ..Facets::default()
    })
}

/// The scopes that the filter `attr` tests.
fn most_frequent(most: u32) -> Completion {
    Completion {
        scopes: vec![
            AttributeScope::Span,
            AttributeScope::Resource,
            AttributeScope::Event,
        ],
        contains: String::new(),
        paging: Paging::first(most),
    }
}

pub async fn keys(visit: Visit) -> Result<String, Problem> {
    let ((filter, _), search) = (filters::closed(&visit).await?, filters::search_of(&visit));
    let (spans, wanted) = (visit.spans()?, most_frequent(KEYS));
    let (models, found) = tokio::try_join!(
        spans.column_values(&filter, Column::Model, VALUES),
        spans.attribute_keys(&filter, &wanted),
    )?;
    let keys = in_any_scope(found.items.iter().map(|it| (&*it.key, it.spans)));
    let keys = keys.map(|(key, spans)| {
        let part = search.at(&["parts", "facets", "values"]).with("key", key);
        (format::title(key), format::count(spans), part)
    });
    let of_models = models.items.iter().map(|(model, spans)| (&**model, *spans));
    page::render(&Facets {
        facets: vec![Facet::new(
            &search,
            ("Model", "model"),
            of_models,
            models.has_more,
        )],
        rest: None,
        keys: keys.collect(),
        has_more_keys: found.has_more,
    })
}

pub async fn values(visit: Visit) -> Result<String, Problem> {
    let ((filter, _), search) = (filters::closed(&visit).await?, filters::search_of(&visit));
    let (key, wanted) = (visit.address.get("key"), most_frequent(VALUES));
    let found = visit
        .spans()?
        .attribute_values(&filter, key, &wanted)
        .await?;
    let values = in_any_scope(found.items.iter().map(|it| (&*it.text, it.spans)));
    let values = values.map(|(text, spans)| {
        let test = attributes::test_for(key, text);
        Value::new(&search, ("attr", &test.unwrap_or_default()), text, spans)
    });
    let facet = Facet {
        title: "",
        values: values.collect(),
        has_more: found.has_more,
    };
    page::render(&Facets {
        facets: vec![facet],
        ..Facets::default()
    })
}

/// Adds up the counts that one text has in several scopes.
fn in_any_scope<'a>(
    counts: impl Iterator<Item = (&'a str, u64)>,
) -> impl Iterator<Item = (&'a str, u64)> {
    let mut sums = IndexMap::<&str, u64>::new();
    for (text, spans) in counts {
        *sums.entry(text).or_default() += spans;
    }
    sums.into_iter()
}
