//! `/traces/{traceId}`: a waterfall, and one of its spans in full.

mod outline;
mod panel;
mod waterfall;

use std::collections::BTreeSet;

use askama::Template;

use super::address::Address;
use super::format::{self, Moment, Service};
use super::page::{self, Notice, Page, Visit};
use super::scores::{self, Score};
use crate::api::problem::Problem;
use crate::api::traces::{find, parse_id};
use crate::signals::spans::{StoredSpan, TraceId};
use outline::Outline;
use panel::Panel;
use waterfall::Waterfall;

const MAX_SERVICES: usize = 24;
const MAX_CONVERSATIONS: usize = 3;

#[derive(Template)]
#[template(path = "trace.html")]
struct Trace {
    id: TraceId,
    name: String,
    start: Moment,
    facts: Vec<(&'static str, String)>,
    errors: Option<String>,
    services: Vec<Service>,
    conversations: Vec<(String, Address)>,
    scores: Result<Vec<Score>, Notice>,
    waterfall: Waterfall,
    panel: Panel,
}

/// Where the box for a trace id sends what was pasted.
pub async fn jump(visit: Visit) -> Result<Page, Problem> {
    let pasted = visit.address.get("id").to_lowercase();
    let pasted = pasted.trim().trim_start_matches("traceparent:").trim();
    if pasted.is_empty() {
        return Ok(Page::Elsewhere(Address::search()));
    }
    let trace = Address::trace(&parse_id(pasted)?.to_string());
    Ok(Page::Elsewhere(
        match Vec::from_iter(pasted.split('-'))[..] {
            [_, _, span, _] => trace.with("span", span),
            _ => trace,
        },
    ))
}

async fn load(visit: &Visit) -> Result<(TraceId, Vec<StoredSpan>), Problem> {
    visit.spans()?;
    let id = parse_id(visit.id(0))?;
    Ok((id, find(&visit.site.app, id).await?))
}

/// Off the async threads, since a trace can have a hundred thousand spans.
async fn draw<Drawn: Send + 'static>(
    work: impl FnOnce() -> Result<Drawn, Problem> + Send + 'static,
) -> Result<Drawn, Problem> {
    let drawn = tokio::task::spawn_blocking(work).await;
    drawn.map_err(Problem::internal)?
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (id, spans) = load(&visit).await?;
    let scores = scores::find(&visit, "traceId", &[id.to_string()]).await;
    draw(move || {
        let outline = Outline::new(&spans, visit.spans()?);
        let waterfall = Waterfall::new(&outline, &visit.address, visit.page_number()?);
        let all = 0..outline.len();
        let (from, to) = outline.extent(all.clone());
        let mut facts = vec![
            ("Duration", format::duration(to - from)),
            ("Spans", format::count(spans.len() as u64)),
        ];
        facts.extend(outline.usage(all));
        let errors = spans.iter().filter(|span| outline::failed(span)).count() as u64;
        let services = BTreeSet::from_iter(spans.iter().map(|span| &*span.service));
        let mut threads = BTreeSet::from_iter(spans.iter().map(|span| &*span.genai.thread_id));
        threads.remove("");
        let threads = threads.into_iter().take(MAX_CONVERSATIONS);
        let trace = Trace {
            id,
            name: format::name(&outline.span(0).span.name),
            start: Moment::from_nanos(from),
            facts,
            errors: (errors > 0).then(|| format::count(errors)),
            services: Vec::from_iter(services.into_iter().take(MAX_SERVICES).map(Service::new)),
            conversations: threads
                .map(|id| (format::name(id), Address::conversation(id)))
                .collect(),
            scores,
            panel: Panel::new(&outline, waterfall.chosen),
            waterfall,
        };
        Page::new(&trace.name, &trace)
    })
    .await
}

pub async fn panel(visit: Visit) -> Result<String, Problem> {
    let (_, spans) = load(&visit).await?;
    draw(move || {
        let outline = Outline::new(&spans, visit.spans()?);
        let place = outline.find(visit.address.get("span"));
        let place = place.ok_or_else(|| Problem::not_found("the trace has no such span"))?;
        page::render(&Panel::new(&outline, place))
    })
    .await
}
