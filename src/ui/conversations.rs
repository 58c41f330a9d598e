//! `/conversations`: what was said, with each turn's traces, tokens and scores beside it.

use std::sync::Arc;

use askama::Template;

use super::address::{Address, Pager};
use super::exchange::Exchange;
use super::format::{self, Moment};
use super::page::{Notice, Page, Visit};
use super::payload;
use super::scores::{self, Score};
use super::search::{self, TraceRow};
use super::turns;
use crate::api::problem::Problem;
use crate::domains::memory::{self, HistoryQuery, Memory, Resource, Thread, ThreadQuery};
use crate::genai::exchange;
use crate::signals::spans::query::{
    Column, Filter, Paging, Summary, TimeRange, TokenTotals, UsageFilter,
};
use crate::state::{self, Choice, Direction, Error, Id};
use crate::support::work::sized_work;

const THREADS_PER_PAGE: u64 = 50;
const MESSAGES_PER_PAGE: u64 = 200;
const MAX_TRACES: usize = 400;

#[derive(Template)]
#[template(path = "conversations.html")]
struct List<'a> {
    address: &'a Address,
    threads: Vec<Arc<Thread>>,
    pager: Pager,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let mut query: ThreadQuery = visit.arguments(&["resourceId", "page"])?.read()?;
    query.paging.per_page = Some(THREADS_PER_PAGE);
    query.paging.order = Thread::UPDATED_AT.column;
    let found = visit.domain::<Memory>()?.list_threads(query).await?;
    let list = List {
        address: &visit.address,
        pager: Pager::new(&visit.address, found.position.page, found.position.has_more),
        threads: found.items,
    };
    Page::new("Conversations", &list)
}

#[derive(Template)]
#[template(path = "conversation.html")]
struct Conversation<'a> {
    id: &'a str,
    title: String,
    resource: String,
    facts: Vec<(&'static str, String)>,
    notices: Vec<Notice>,
    turns: Vec<Turn>,
    earlier: Option<Address>,
    later: Option<Address>,
    /// Each with its heading.
    memories: Vec<(&'static str, String)>,
    /// The conversation's scores that belong to none of the traces shown.
    scores: Vec<Score>,
}

struct Turn {
    start: Moment,
    exchange: Exchange,
    traces: Vec<(TraceRow, Vec<Score>)>,
}

/// What the memory domain has. A conversation may be known from spans alone.
#[derive(Default)]
struct Kept {
    thread: Option<Arc<Thread>>,
    resource: Option<Arc<Resource>>,
    /// Oldest first.
    messages: Vec<Arc<memory::Message>>,
    total: u64,
    has_earlier: bool,
}

async fn kept(visit: &Visit, page: u64) -> Result<Kept, Error> {
    let (memory, id) = (visit.domain::<Memory>()?, Id::from(visit.id(0)));
    let thread = if_found(memory.thread(id.clone(), Default::default()).await)?;
    let resource = match &thread {
        Some(thread) => if_found(memory.resource(thread.resource_id.clone()).await)?,
        None => None,
    };
    let mut newest = HistoryQuery {
        thread_id: vec![id],
        paging: state::Paging::new(page, MESSAGES_PER_PAGE),
        ..HistoryQuery::default()
    };
    newest.paging.direction = Direction::Descending;
    let mut found = memory.list_messages(newest).await?;
    found.items.reverse();
    Ok(Kept {
        thread,
        resource,
        messages: found.items,
        total: found.position.total.unwrap_or(0),
        has_earlier: found.position.has_more,
    })
}

fn if_found<T>(found: Result<T, Error>) -> Result<Option<T>, Error> {
    match found {
        Err(Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}

/// The traces that began before `before`, oldest first.
async fn traces(visit: &Visit, before: Option<u64>) -> Result<Vec<Summary>, Problem> {
    let in_thread = Column::ThreadId.equals(visit.id(0)).for_some_span();
    let filter = Filter::during(TimeRange {
        from: None,
        to: before,
    })
    .and(in_thread);
    let mut found = visit.spans()?.search(&filter, MAX_TRACES, None).await?;
    found.traces.reverse();
    Ok(found.traces)
}

/// Of the whole conversation.
async fn usage(visit: &Visit) -> Result<TokenTotals, Problem> {
    let filter = UsageFilter {
        thread_id: Some(visit.id(0).to_owned()),
        ..UsageFilter::default()
    };
    Ok(visit
        .spans()?
        .usage(&filter, &[], 1, Paging::first(1))
        .await?
        .0)
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (id, page, mut notices) = (visit.id(0), visit.page_number()?, Vec::new());
    let kept = kept(&visit, page).await.unwrap_or_else(|why| {
        notices.push(Notice::new("No messages", why));
        Kept::default()
    });
    let newest = kept.messages.last().filter(|_| page > 0);
    let before = newest.map(|message| Moment::from(message.created_at));
    let before = before.map(|time| time.nanos() + 1);
    let (mut traces, usage) = match tokio::join!(traces(&visit, before), usage(&visit)) {
        (Ok(traces), Ok(usage)) => (traces, usage),
        (Ok(traces), Err(why)) => {
            notices.push(Notice::new("No totals", why));
            (traces, TokenTotals::default())
        }
        (Err(why), _) => {
            notices.push(Notice::new("No traces", why));
            Default::default()
        }
    };
    if kept.thread.is_none() && kept.total == 0 && traces.is_empty() && notices.is_empty() {
        return Err(Error::NotFound("conversation").into());
    }

    if let Some(first) = kept.messages.first().filter(|_| kept.has_earlier) {
        traces.retain(|trace| trace.end_nanos >= Moment::from(first.created_at).nanos());
    }
    if traces.len() == MAX_TRACES {
        let why = format!("only the last {MAX_TRACES} are shown here, and a search has them all");
        notices.push(Notice::new("Many traces", Error::TooLarge(why)));
    }
    let trace_ids = Vec::from_iter(traces.iter().map(|trace| trace.trace_id.to_string()));
    let found = tokio::try_join!(
        scores::of_traces(&visit, &trace_ids),
        scores::of_thread(&visit, id),
    );
    let (of_traces, mut scores) = found.unwrap_or_else(|notice| {
        notices.push(notice);
        Default::default()
    });
    scores.retain(|score| score.trace_id.is_empty() || traces.is_empty());
    let turns = turns(&kept.messages, &traces, of_traces);

    let mut facts = vec![
        ("Messages", format::count_if_any(kept.total)),
        ("Model calls", format::count_if_any(usage.calls)),
    ];
    facts.extend(format::usage(&usage));
    facts.retain(|(_, value)| !value.is_empty());
    let thread = kept.thread.as_deref();
    let conversation = Conversation {
        id,
        title: format::label(thread.map(|thread| &*thread.title), id),
        resource: thread
            .map(|it| it.resource_id.to_string())
            .unwrap_or_default(),
        facts,
        notices,
        turns,
        earlier: kept
            .has_earlier
            .then(|| visit.address.with("page", page + 1)),
        later: page
            .checked_sub(1)
            .map(|page| visit.address.with("page", page)),
        memories: memories(&kept),
        scores,
    };
    Page::new(&conversation.title, &conversation)
}

fn memories(kept: &Kept) -> Vec<(&'static str, String)> {
    let (thread, resource) = (kept.thread.as_ref(), kept.resource.as_ref());
    let users = resource.and_then(|resource| resource.working_memory.as_deref());
    let mut metadata = payload::value(thread.and_then(|thread| thread.metadata.as_deref()));
    let members = metadata.as_object_mut();
    let own = members.and_then(|members| members.shift_remove("workingMemory"));
    let memories = [
        (
            "Working memory of this conversation",
            own.unwrap_or_default(),
        ),
        ("Working memory of the user", users.into()),
        ("Metadata", metadata),
    ];
    let memories = memories.map(|(heading, value)| (heading, payload::readable(&value)));
    let has_any = |(_, text): &(&str, String)| !["", "{}"].contains(&text.as_str());
    memories.into_iter().filter(has_any).collect()
}

fn turns(
    messages: &[Arc<memory::Message>],
    traces: &[Summary],
    mut scores: Vec<Score>,
) -> Vec<Turn> {
    let longest = search::longest(traces);
    let mut with_scores = |trace: &&Summary| {
        let id = trace.trace_id.to_string();
        let own = scores.extract_if(.., |score| score.trace_id == id);
        (TraceRow::new(trace, longest), own.collect())
    };
    let read = |messages: &[&memory::Message]| {
        let bytes = messages.iter().map(|message| message.content.len()).sum();
        let stored = messages.iter().map(|it| (it.role.word(), &*it.content));
        sized_work(bytes, || Exchange::end_of(&exchange::of_contents(stored)))
    };
    let sorted = turns::sort(messages, traces);
    Vec::from_iter(sorted.iter().map(|turn| Turn {
        start: turn.start,
        exchange: read(&turn.messages),
        traces: turn.traces.iter().map(&mut with_scores).collect(),
    }))
}
