//! `/conversations`: what was said, with each turn's traces, tokens and scores beside it.

use askama::Template;
use serde_json::Value;

use super::address::{Address, Pager};
use super::exchange::{self, Message};
use super::format::{self, Moment};
use super::models;
use super::page::{Notice, Page, Visit};
use super::record::RecordView;
use super::scores::{self, Score};
use super::search::{self, TraceRow};
use crate::api::problem::Problem;
use crate::domains::memory::RESOURCES;
use crate::signals::spans::query::{
    Column, Filter, Paging, Summary, TimeRange, TokenTotals, UsageFilter,
};
use crate::state::{Criteria, Error, Outcome};

const MESSAGES_PER_PAGE: &str = "200";
const MAX_TRACES: usize = 400;

#[derive(Template)]
#[template(path = "conversations.html")]
struct List<'a> {
    address: &'a Address,
    threads: Vec<(RecordView, Address)>,
    pager: Pager,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let order = [("orderBy", "updatedAt"), ("perPage", "50")];
    let criteria = visit.criteria(&["resourceId", "page"], &order)?;
    let found = RecordView::from(visit.state().memory()?.list_threads(&criteria).await?);
    let threads = found.list("threads").into_iter().map(|thread| {
        let link = Address::conversation(&thread.text("id"));
        (thread, link)
    });
    let list = List {
        address: &visit.address,
        threads: threads.collect(),
        pager: Pager::new(&visit.address, found.count("page"), found.flag("hasMore")),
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
    /// Those that name the conversation, and have no trace to stand beside.
    scores: Vec<Score>,
}

/// A user's message and all that answers it.
struct Turn {
    start: Moment,
    messages: Vec<Message>,
    traces: Vec<(TraceRow, Vec<Score>)>,
}

/// What the memory domain has. A conversation may be known from spans alone.
#[derive(Default)]
struct Kept {
    thread: RecordView,
    resource: RecordView,
    /// Oldest first.
    messages: Vec<RecordView>,
    total: u64,
    has_earlier: bool,
}

async fn kept(visit: &Visit) -> Result<Kept, Error> {
    let (memory, id) = (visit.state().memory()?, visit.id(0));
    let thread = match memory.thread(id, &Criteria::default()).await {
        Err(Error::NotFound(_)) => RecordView::default(),
        thread => thread?.into(),
    };
    let resource_id = thread.text("resourceId");
    let resource = match thread.has("resourceId") {
        true => memory.store.get(&RESOURCES, &[&resource_id]).await?,
        false => None,
    };
    let newest = [
        ("threadId", id),
        ("direction", "DESC"),
        ("perPage", MESSAGES_PER_PAGE),
    ];
    let criteria = visit.criteria(&["page"], &newest)?;
    let found = RecordView::from(memory.list_messages(&criteria).await?);
    let mut messages = found.list("messages");
    messages.reverse();
    Ok(Kept {
        thread,
        resource: resource.map_or_else(RecordView::default, |row| Outcome::from(&*row).into()),
        messages,
        total: found.count("total"),
        has_earlier: found.flag("hasMore"),
    })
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
    let kept = kept(&visit).await.unwrap_or_else(|why| {
        notices.push(Notice::new("No messages", why));
        Kept::default()
    });
    let newest = kept.messages.last().filter(|_| page > 0);
    let before = newest.and_then(|message| message.time("createdAt"));
    let before = before.map(|time| time.nanos() + 1);
    // One trace that is too large for the usage must not take the list of traces with it.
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
    if !kept.thread.has("id") && kept.total == 0 && traces.is_empty() && notices.is_empty() {
        return Err(Error::NotFound("conversation").into());
    }

    let mut turns = turns(&kept.messages);
    if let Some(first) = turns.first().filter(|_| kept.has_earlier) {
        traces.retain(|trace| trace.end_nanos >= first.start.nanos());
    }
    if traces.len() == MAX_TRACES {
        let why = format!("only the last {MAX_TRACES} are shown here, and a search has them all");
        notices.push(Notice::new("Many traces", Error::TooLarge(why)));
    }
    let trace_ids = Vec::from_iter(traces.iter().map(|trace| trace.trace_id.to_string()));
    let thread_ids = [id.to_owned()];
    let found = tokio::try_join!(
        scores::find(&visit, "traceId", &trace_ids),
        scores::find(&visit, "threadId", &thread_ids),
    );
    let (of_traces, mut scores) = found.unwrap_or_else(|notice| {
        notices.push(notice);
        Default::default()
    });
    scores.retain(|score| score.trace_id.is_empty() || traces.is_empty());
    add_traces(&mut turns, &traces, of_traces);

    let mut facts = vec![
        ("Messages", format::count_if_any(kept.total)),
        ("Model calls", format::count_if_any(usage.calls)),
        ("Tokens", format::tokens(usage.input, usage.output)),
        ("Cost", models::cost(&usage).unwrap_or_default()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    let title = kept.thread.label(&["title"]);
    let conversation = Conversation {
        id,
        title: if title.is_empty() {
            format::name(id)
        } else {
            title
        },
        resource: kept.thread.text("resourceId"),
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
    let mut metadata = kept.thread.payload("metadata");
    let members = metadata.as_object_mut();
    let own = members.and_then(|members| members.shift_remove("workingMemory"));
    let memories = [
        (
            "Working memory of this conversation",
            own.unwrap_or_default(),
        ),
        (
            "Working memory of the user",
            kept.resource.payload("workingMemory"),
        ),
        ("Metadata", metadata),
    ];
    let memories = memories.map(|(heading, value)| (heading, exchange::readable(&value)));
    let has_any = |(_, text): &(&str, String)| !["", "{}"].contains(&text.as_str());
    memories.into_iter().filter(has_any).collect()
}

fn turns(messages: &[RecordView]) -> Vec<Turn> {
    let turns = messages.chunk_by(|_, next| next.text("role") != "user");
    let turn = |messages: &[RecordView]| {
        let said = messages.iter().map(|message| {
            let content: Value = message.payload("content");
            Message::new(&message.text("role"), &content)
        });
        Turn {
            start: messages[0].time("createdAt").unwrap_or_default(),
            messages: said.collect(),
            traces: Vec::new(),
        }
    };
    turns.map(turn).collect()
}

/// Messages do not name their traces. So a trace goes to the first turn that began while it ran,
/// or else to the last that began before it. Without messages, each trace is a turn.
fn add_traces(turns: &mut Vec<Turn>, traces: &[Summary], mut scores: Vec<Score>) {
    let (has_messages, longest) = (!turns.is_empty(), search::longest(traces));
    for trace in traces {
        let id = trace.trace_id.to_string();
        let own = scores
            .extract_if(.., |score| score.trace_id == id)
            .collect();
        let shown = (TraceRow::new(trace, longest), own);
        if !has_messages {
            turns.push(Turn {
                start: shown.0.start,
                messages: Vec::new(),
                traces: vec![shown],
            });
            continue;
        }
        let next = turns.partition_point(|turn| turn.start < shown.0.start);
        let began_within = |turn: &Turn| turn.start.nanos() <= trace.end_nanos;
        let place = match turns.get(next).is_some_and(began_within) {
            true => next,
            false => next.saturating_sub(1),
        };
        turns[place].traces.push(shown);
    }
}
