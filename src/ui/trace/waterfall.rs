//! The rows of a trace, each with a bar that shows when its span ran.

use std::fmt::Write;
use std::ops::Range;

use askama::Template;

use super::outline::{self, Outline, Stretch};
use crate::signals::spans::StoredSpan;
use crate::ui::address::Address;
use crate::ui::attributes::text_of;
use crate::ui::format;
use crate::ui::pager::Pager;

const ROWS_PER_PAGE: usize = 20_000;
/// Deeper spans are not indented further, so that their names stay in view.
const MAX_INDENT: usize = 14;
const MAX_EVENT_MARKS: usize = 20;
/// Fewer rows are seen at a glance, without a map.
const MIN_ROWS_FOR_MAP: usize = 40;

#[derive(Template)]
#[template(path = "waterfall.html")]
pub struct Waterfall {
    /// The place of the span that is shown in full.
    pub chosen: usize,
    address: Address,
    is_zoomed: bool,
    has_errors: bool,
    ticks: Vec<String>,
    rows: Vec<Row>,
    outlines: Vec<(Option<usize>, String)>,
    matches: Option<String>,
    pager: Pager,
}

impl askama::filters::HtmlSafe for Waterfall {}

struct Row {
    id: String,
    level: usize,
    indent: usize,
    name: String,
    service: String,
    /// Its parent is of another service.
    names_service: bool,
    hue: usize,
    duration: String,
    bar: Bar,
    critical: Vec<Bar>,
    events: Vec<String>,
    has_children: bool,
    has_links: bool,
    is_chosen: bool,
    is_detached: bool,
    is_match: bool,
    failed: bool,
}

/// In percent of the whole width.
struct Bar {
    x: String,
    width: String,
}

impl Waterfall {
    pub fn new(outline: &Outline, address: &Address, page: u64) -> Self {
        let zoom = outline.find(address.get("zoom"));
        let places = zoom.map_or(0..outline.len(), |root| outline.family(root));
        let (from, to) = outline.extent(places.clone());
        let critical = outline.critical_path(places.start);
        let wanted = address.get("find").trim().to_lowercase();
        let found = Vec::from_iter(
            places
                .clone()
                .filter(|place| !wanted.is_empty() && mentions(outline.span(*place), &wanted)),
        );

        let asked = outline.find(address.get("span"));
        let asked = asked.filter(|place| places.contains(place));
        // A new Find goes on from the span that was chosen, and stays there if it finds nothing.
        let after = outline
            .find(address.get("after"))
            .filter(|it| places.contains(it));
        let onwards = found.iter().find(|place| Some(**place) >= after);
        let asked = asked.or(onwards.or(found.first()).copied()).or(after);
        // A link to a span leads to the page that has it.
        let page = match asked {
            Some(place) if !address.has("page") => (place - places.start) / ROWS_PER_PAGE,
            _ => (page as usize).min((places.len() - 1) / ROWS_PER_PAGE),
        };
        let first = places.start + page * ROWS_PER_PAGE;
        let shown = first..places.end.min(first + ROWS_PER_PAGE);
        let chosen = asked.filter(|place| shown.contains(place));
        let chosen = chosen.or(zoom.filter(|root| shown.contains(root)));
        let chosen = chosen.unwrap_or_else(|| outline.most_telling(shown.clone()));

        let bar = |(start, end): Stretch| Bar {
            x: format::share(start.clamp(from, to) - from, to - from),
            width: format::share(end - start, to - from),
        };
        let row = |place: usize| {
            let (stored, node) = (outline.span(place), &outline.nodes[place]);
            let depth = node.depth - outline.nodes[places.start].depth;
            let parent = node.parent.filter(|_| depth > 0);
            let events = stored.span.events.iter().take(MAX_EVENT_MARKS);
            let events = events.map(|event| bar((event.time_unix_nano, event.time_unix_nano)).x);
            // What is too short to see is not worth sending.
            let waits = critical[place].iter().copied();
            let waits = waits.filter(|(start, end)| end - start >= (to - from) / 2000);
            Row {
                id: hex::encode(&stored.span.span_id),
                level: depth + 1,
                indent: depth.min(MAX_INDENT),
                name: format::title(&stored.span.name),
                service: format::name(&stored.service),
                names_service: parent.is_none_or(|up| outline.span(up).service != stored.service),
                hue: format::hue(&stored.service),
                duration: format::duration(stored.duration_nanos()),
                bar: bar(outline::stretch(stored)),
                critical: waits.map(bar).collect(),
                events: events.collect(),
                has_children: outline.family(place).len() > 1,
                has_links: !stored.span.links.is_empty(),
                is_chosen: place == chosen,
                is_detached: outline.is_detached(place),
                is_match: found.binary_search(&place).is_ok(),
                failed: outline::failed(stored),
            }
        };
        Self {
            chosen,
            is_zoomed: zoom.is_some(),
            has_errors: shown
                .clone()
                .any(|place| outline::failed(outline.span(place))),
            ticks: Vec::from_iter((1..=4).map(|n| format::duration((to - from) / 4 * n))),
            matches: (!wanted.is_empty()).then(|| format::counted(found.len() as u64, "span")),
            pager: Pager::new(
                &address.without("span"),
                page as u64,
                shown.end < places.end,
            ),
            outlines: outlines(outline, shown.clone(), (from, to)),
            rows: shown.map(row).collect(),
            address: address
                .without("after")
                .with("span", hex::encode(&outline.span(chosen).span.span_id)),
        }
    }
}

/// All the bars in small, in a box that is 1,000 wide and has a line for each row: a path for each
/// colour, and on top of those one without a colour for the errors.
fn outlines(
    outline: &Outline,
    places: Range<usize>,
    (from, to): Stretch,
) -> Vec<(Option<usize>, String)> {
    if places.len() < MIN_ROWS_FOR_MAP {
        return Vec::new();
    }
    let hues = (0..format::HUES).map(Some).chain([None]);
    let mut paths = Vec::from_iter(hues.map(|hue| (hue, String::new())));
    for (row, stored) in places.map(|place| outline.span(place)).enumerate() {
        let (start, end) = outline::stretch(stored);
        let [left, right] =
            [start, end].map(|at| 1e3 * (at - from) as f64 / (to - from).max(1) as f64);
        let colour = match outline::failed(stored) {
            true => format::HUES,
            false => format::hue(&stored.service),
        };
        write!(paths[colour].1, "M{left:.0} {row}.5H{right:.0}").ok();
    }
    paths
}

/// `wanted` is in lower case.
fn mentions(stored: &StoredSpan, wanted: &str) -> bool {
    let span = &stored.span;
    let has = |text: &str| text.to_lowercase().contains(wanted);
    let of_events = span.events.iter().flat_map(|event| &event.attributes);
    let of_links = span.links.iter().flat_map(|link| &link.attributes);
    let (resource, scope) = (&stored.resource.0, &stored.scope.0);
    let shared = resource.attributes.iter().chain(&scope.attributes);
    let mut attributes = span
        .attributes
        .iter()
        .chain(of_events)
        .chain(of_links)
        .chain(shared);
    [&span.name, &stored.service, stored.status().1, &scope.name]
        .into_iter()
        .any(has)
        || hex::encode(&span.span_id) == wanted
        || span.events.iter().any(|event| has(&event.name))
        || attributes.any(|pair| has(&format!("{}={}", pair.key, text_of(pair))))
}
