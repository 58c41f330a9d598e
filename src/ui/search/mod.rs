//! `/`: the search for traces, as a list, as a heat map of durations, or live.

mod completion;
pub mod facets;
mod filters;
mod heat_map;
mod overview;
mod results;
mod selection;

use askama::Template;

use super::address::Address;
use super::page::Page;
use super::period::Picker;
use super::visit::Visit;
use crate::api::problem::Problem;
use crate::signals::spans::query::{Filter, TimeRange};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};
pub use completion::complete;
pub use overview::overview;
use results::Results;
pub use results::live;

#[derive(Clone, Copy)]
enum View {
    List,
    HeatMap,
    Live,
}

const VIEWS: [(&str, View); 3] = [
    ("list", View::List),
    ("durations", View::HeatMap),
    ("live", View::Live),
];

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    address: &'a Address,
    view: &'static str,
    picker: Picker,
    has_rare_filter: bool,
    mistake: Option<Mistake>,
    outcome: Result<Body, Problem>,
}

enum Body {
    List(Results),
    HeatMap(heat_map::HeatMap),
    Live(Results),
}

/// A query in three pieces, of which the second is the word at fault.
struct Mistake {
    before: String,
    word: String,
    after: String,
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome<'a> {
    otlp_url: &'a str,
    needs_token: bool,
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (spans, address) = (visit.spans()?, &visit.address);
    let (name, view) = visit.choice("view", &VIEWS)?;
    let outcome = match view {
        View::List => Results::page(&visit).await.map(Body::List),
        View::HeatMap => heat_map::draw(&visit).await.map(Body::HeatMap),
        View::Live => Results::latest(&visit).await.map(Body::Live),
    };
    if matches!(&outcome, Ok(Body::List(found)) if found.is_empty()) {
        let all = Filter::during(TimeRange::default());
        if spans.search(&all, 1, None).await?.traces.is_empty() {
            let welcome = Welcome {
                otlp_url: &visit.site.otlp_url,
                needs_token: visit.site.app.access.gate.needs_token(),
            };
            return Page::new("Traces", &welcome);
        }
    }
    let problem = outcome.as_ref().err();
    let search = Search {
        address,
        view: name,
        picker: Picker::new(address, "Any time"),
        has_rare_filter: filters::RARE.iter().any(|name| address.has(name)),
        mistake: problem.and_then(|problem| Mistake::new(address.get("query"), problem)),
        outcome,
    };
    Page::telling(search.outcome.as_ref().err(), "Traces", &search)
}

impl Search<'_> {
    fn viewed_as(&self, view: &str) -> Address {
        let address = selection::unselected(&self.address.first_page());
        address.with("view", if view == VIEWS[0].0 { "" } else { view })
    }
}

impl Mistake {
    fn new(query: &str, problem: &Problem) -> Option<Self> {
        let place = |name: &str| Some(problem.details.as_ref()?[name].as_u64()? as usize - 1);
        let lines = query.split_inclusive('\n').take(place("line")?);
        let before = lines.flat_map(str::chars).count() + place("column")?;
        let at = query
            .char_indices()
            .nth(before)
            .map_or(query.len(), |it| it.0);
        let (before, rest) = query.split_at(at);
        let (word, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        let [before, word, after] = [before, word, after].map(str::to_owned);
        Some(Self {
            before,
            word,
            after,
        })
    }
}
