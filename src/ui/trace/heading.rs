//! What the top of a trace's page says about all of the trace.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::outline::{self, Outline};
use crate::signals::spans::StoredSpan;
use crate::signals::spans::query::Summary;
use crate::ui::address::Address;
use crate::ui::format::{self, Moment, Service};

const MAX_SERVICES: usize = 24;
const MAX_CONVERSATIONS: usize = 3;

pub struct Heading {
    pub name: String,
    pub start: Moment,
    pub facts: Vec<(&'static str, String)>,
    pub errors: Option<String>,
    pub services: Vec<Service>,
    pub other_services: usize,
    pub conversations: Vec<(String, Address)>,
    pub other_conversations: usize,
}

/// Names, each with the number of its spans.
type Tally<'a> = BTreeMap<&'a str, u64>;

impl Heading {
    pub fn of_whole(spans: &[StoredSpan], outline: &Outline) -> Self {
        let (from, to) = outline.extent(0..outline.len());
        let errors = spans.iter().filter(|span| outline::failed(span)).count() as u64;
        let counts = (spans.len() as u64, errors);
        let services = tally(spans.iter().map(|span| &*span.service));
        let mut heading = Self::new(
            &outline.span(0).span.name,
            (from, to),
            counts,
            services,
            spans,
        );
        heading.facts.extend(outline.usage(0..outline.len()));
        heading
    }

    /// For a trace of which only the spans of `part` are at hand.
    pub fn of_summary(trace: &Summary, part: &[StoredSpan]) -> Self {
        let services = trace
            .services
            .iter()
            .map(|(name, counts)| (&**name, counts.spans));
        let (times, counts) = (
            (trace.start_nanos, trace.end_nanos),
            (trace.counts.spans, trace.counts.errors),
        );
        let mut heading = Self::new(&trace.root_name, times, counts, services.collect(), part);
        heading.facts.extend(format::usage(&trace.usage));
        heading
    }

    fn new(
        name: &str,
        (from, to): outline::Stretch,
        (count, errors): (u64, u64),
        services: Tally,
        spans: &[StoredSpan],
    ) -> Self {
        let (services, other_services) = busiest(services, MAX_SERVICES);
        let mut threads = tally(spans.iter().map(|span| &*span.genai.thread_id));
        threads.remove("");
        let (threads, other_conversations) = busiest(threads, MAX_CONVERSATIONS);
        let link = |id| (format::name(id), Address::conversation(id));
        Self {
            name: format::title(name),
            start: Moment::from_nanos(from),
            facts: vec![
                ("Duration", format::duration(to - from)),
                ("Spans", format::count(count)),
            ],
            errors: (errors > 0).then(|| format::count(errors)),
            services: services.into_iter().map(Service::new).collect(),
            other_services,
            conversations: threads.into_iter().map(link).collect(),
            other_conversations,
        }
    }
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> Tally<'a> {
    let mut tally = Tally::new();
    for name in names {
        *tally.entry(name).or_default() += 1;
    }
    tally
}

/// The `most` names with the most spans, in alphabetical order, and how many others there are.
fn busiest(tally: Tally<'_>, most: usize) -> (Vec<&str>, usize) {
    let mut names = Vec::from_iter(tally.keys().copied());
    names.sort_by_key(|name| Reverse(tally[name]));
    names.truncate(most);
    names.sort_unstable();
    (names, tally.len().saturating_sub(most))
}
