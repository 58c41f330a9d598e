//! `/traces/{traceId}`: a waterfall, and one of its spans in full.

pub mod diff;
mod failure;
mod heading;
mod outline;
mod panel;
pub mod review;
mod said;
mod waterfall;

use askama::Template;

use super::address::Address;
use super::exchange::Exchange;
use super::page::{self, Notice, Page};
use super::scores::{self, Score};
use super::visit::Visit;
use super::{format, pasted};
use crate::api::problem::Problem;
use crate::api::traces::{not_found, parse_id};
use crate::signals::logs::{LogFilter, LogReader};
use crate::signals::spans::query::{PART_SPANS, Part, Summary, TimeRange};
use crate::signals::spans::{Position, SpanId, SpanReader, StoredSpan, TraceId};
use heading::Heading;
use outline::Outline;
use panel::Panel;
use said::{MAX_SHOWN_WHOLE, Turn};
use waterfall::Waterfall;

const LOGS_SEARCHED_FOR_A_REPLY: usize = 100;

#[derive(Template)]
#[template(path = "trace.html")]
struct Trace {
    id: TraceId,
    heading: Heading,
    json: Address,
    scores: Result<Vec<Score>, Notice>,
    part: Option<PartLinks>,
    waterfall: Waterfall,
    panel: Panel,
    panel_source: Address,
}

struct PartLinks {
    spans: String,
    first: Option<Address>,
    next: Option<Address>,
}

enum Loaded {
    Whole(Vec<StoredSpan>),
    Part {
        summary: Box<Summary>,
        from: Option<Position>,
        part: Part,
    },
}

/// Where the box for a trace id sends what was pasted.
pub async fn jump(visit: Visit) -> Result<Page, Problem> {
    let Some(ids) = visit.read("id", pasted::ids)? else {
        return Ok(Page::Elsewhere(Address::search()));
    };
    let span = ids.span.map(hex::encode).unwrap_or_default();
    Ok(Page::Elsewhere(
        Address::trace(&ids.trace.to_string()).with("span", span),
    ))
}

/// The question and the answer of a trace, for a conversation whose messages are not stored.
pub async fn turn(visit: Visit) -> Result<String, Problem> {
    let turn = Turn::read(&visit, parse_id(visit.id(0))?, None).await?;
    if turn.messages.is_empty() {
        return Ok(
            r#"<p class="muted">Its messages are not stored, and its trace has no question or reply.</p>"#.into(),
        );
    }
    draw(move || page::render(&Exchange::end_of(&turn.messages))).await
}

/// A large trace's part begins at the cursor, or else at the span that the address names.
async fn load(visit: &Visit, id: TraceId) -> Result<Loaded, Problem> {
    let (reader, address) = (visit.spans()?, &visit.address);
    let mut from = visit.read("cursor", str::parse)?;
    match reader.trace(id, MAX_SHOWN_WHOLE).await? {
        Some(spans) if spans.is_empty() => return Err(not_found(id)),
        Some(spans) => return Ok(Loaded::Whole(spans)),
        None => {}
    }
    if let (None, Some(span_id)) = (from, chosen_span(address)) {
        from = reader
            .span(id, span_id, TimeRange::default())
            .await?
            .map(|span| span.position);
    }
    let (summary, part) = tokio::try_join!(reader.summary(id), reader.part(id, from, PART_SPANS))?;
    let summary = summary.ok_or_else(|| not_found(id))?;
    if part.spans.is_empty() {
        return Err(Problem::not_found(
            "the trace has no spans after this cursor",
        ));
    }
    Ok(Loaded::Part {
        summary: Box::new(summary),
        from,
        part,
    })
}

fn chosen_span(address: &Address) -> Option<SpanId> {
    hex::decode_to_array(address.get("span")).ok()
}

/// Off the async threads, since a page can have tens of thousands of spans.
async fn draw<Drawn: Send + 'static>(
    work: impl FnOnce() -> Result<Drawn, Problem> + Send + 'static,
) -> Result<Drawn, Problem> {
    let drawn = tokio::task::spawn_blocking(work).await;
    drawn.map_err(Problem::internal)?
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let ids = pasted::ids(visit.id(0)).map_err(|why| Problem::invalid("traceId", why));
    let id = ids?.trace;
    let loaded = load(&visit, id).await?;
    let scores = scores::of_traces(&visit, &[id.to_string()]).await;
    let (Loaded::Whole(spans)
    | Loaded::Part {
        part: Part { spans, .. },
        ..
    }) = &loaded;
    let calls = visit.spans()?.usage_of_spans(spans).await?;
    let logged_reply = match calls.is_empty() || spans.iter().any(|it| it.record().has_reply()) {
        true => None,
        false => logged_reply(visit.logs(), id).await,
    };
    draw(move || {
        let mut address = visit.address.without("earlier");
        let earlier = visit.read("earlier", str::parse)?;
        let mut json = Address::new(&["api", "v1", "traces", &id.to_string()]);
        let panel_source = Address::new(&["parts", "traces", &id.to_string()]);
        let mut panel_source = panel_source.with("find", address.get("find"));
        let (heading, mut outline, part) = match &loaded {
            Loaded::Whole(spans) => {
                let outline = Outline::whole(spans, &calls);
                (Heading::of_whole(spans, &outline), outline, None)
            }
            Loaded::Part {
                summary,
                from,
                part,
            } => {
                let cursor = from.map(|from| from.to_string()).unwrap_or_default();
                address = address.with("cursor", &cursor);
                json = json.with("limit", PART_SPANS).with("cursor", &cursor);
                let starts = part.spans.iter().map(|span| span.position.start_nanos());
                panel_source = panel_source
                    .with("origin", summary.start_nanos)
                    .with("first", starts.clone().min().unwrap_or(0))
                    .with("end", starts.max().unwrap_or(0) + 1);
                let first = Address::trace(&id.to_string()).with("find", address.get("find"));
                let links = PartLinks {
                    spans: format::counted(part.spans.len() as u64, "span"),
                    next: part.next.map(|next| first.with("cursor", next)),
                    first: from.is_some().then_some(first),
                };
                let outline = Outline::partial(&part.spans, &calls, Some(summary.start_nanos));
                (
                    Heading::of_summary(summary, &part.spans),
                    outline,
                    Some(links),
                )
            }
        };
        outline.logged_reply = logged_reply;
        let waterfall = Waterfall::new(&outline, &address, visit.page_number()?);
        let trace = Trace {
            id,
            heading,
            json,
            scores,
            part,
            panel: Panel::new(&outline, waterfall.chosen, earlier.unwrap_or(0), &visit),
            panel_source,
            waterfall,
        };
        Page::new(&trace.heading.name, &trace)
    })
    .await
}

/// The id of the span in which the last reply was logged. The panel reports a failure to read logs.
async fn logged_reply(logs: &LogReader, trace_id: TraceId) -> Option<String> {
    let filter = LogFilter {
        trace_id: Some(trace_id),
        ..LogFilter::default()
    };
    let newest = logs.search(&filter, LOGS_SEARCHED_FOR_A_REPLY, None).await;
    let reply = newest
        .ok()?
        .logs
        .into_iter()
        .find(|log| log.event().is_reply())?;
    Some(hex::encode(reply.record.span_id))
}

/// The page of a large trace passes, in nanoseconds, the trace's start as `origin` and the range of its
/// part as `first` and `end`. Then only the span and its parent are read, from that range.
pub async fn panel(visit: Visit) -> Result<String, Problem> {
    let (reader, id) = (visit.spans()?, parse_id(visit.id(0))?);
    let nanos = |name| visit.address.get(name).parse().ok();
    let (origin, from, to) = (nanos("origin"), nanos("first"), nanos("end"));
    let whole = match origin {
        Some(_) => None,
        None => reader.trace(id, MAX_SHOWN_WHOLE).await?,
    };
    let is_whole = whole.is_some();
    let spans = match whole {
        Some(spans) => spans,
        None => {
            with_parent(
                reader,
                id,
                chosen_span(&visit.address),
                TimeRange { from, to },
            )
            .await?
        }
    };
    let calls = reader.usage_of_spans(&spans).await?;
    draw(move || {
        let outline = match is_whole {
            true => Outline::whole(&spans, &calls),
            false => Outline::partial(&spans, &calls, origin),
        };
        let place = outline.find(visit.address.get("span"));
        let place = place.ok_or_else(|| Problem::not_found("the trace has no such span"))?;
        page::render(&Panel::new(&outline, place, 0, &visit))
    })
    .await
}

/// The span and its parent, as far as they exist.
async fn with_parent(
    reader: &SpanReader,
    trace_id: TraceId,
    span_id: Option<SpanId>,
    range: TimeRange,
) -> Result<Vec<StoredSpan>, Problem> {
    let Some(span_id) = span_id else {
        return Ok(Vec::new());
    };
    let mut spans = Vec::from_iter(reader.span(trace_id, span_id, range).await?);
    if let Some(span) = spans.first()
        && let Ok(parent) = SpanId::try_from(&*span.span.parent_span_id)
    {
        spans.extend(reader.span(trace_id, parent, range).await?);
    }
    Ok(spans)
}
