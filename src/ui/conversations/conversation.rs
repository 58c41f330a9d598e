//! One conversation, turn by turn.

use askama::Template;

use super::stored::Stored;
use super::turns;
use crate::api::problem::Problem;
use crate::domains::memory::Message;
use crate::genai::exchange;
use crate::signals::spans::query::{
    Column, Filter, Paging, Summary, TimeRange, TokenTotals, UsageFilter,
};
use crate::state::{Choice, Error};
use crate::support::work::sized_work;
use crate::ui::address::Address;
use crate::ui::exchange::Exchange;
use crate::ui::format::{self, Moment};
use crate::ui::page::{Notice, Page};
use crate::ui::scores::{self, Score};
use crate::ui::trace_row::{self, TraceRow};
use crate::ui::visit::Visit;

const MAX_TRACES: usize = 400;

#[derive(Template)]
#[template(path = "conversation.html")]
struct Conversation<'a> {
    id: &'a str,
    title: String,
    resource: String,
    facts: Vec<(&'static str, String)>,
    notices: Vec<Notice>,
    turns: Vec<Turn>,
    /// They could be read.
    has_traces: bool,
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
    let (kept, unread) = match Stored::read(&visit, page).await {
        Ok(kept) => (kept, None),
        Err(why) => (Stored::default(), Some(why)),
    };
    if page > 0 && unread.is_none() && kept.shown.is_empty() {
        return Err(Problem::not_found(
            "this page is past the last: the conversation has no messages so early",
        ));
    }
    let time = |message: &Message| Moment::from(message.created_at).nanos();
    let newest = kept.messages.last().filter(|_| page > 0);
    let before = newest.map(|message| time(message) + 1);
    let (traces, usage) = tokio::join!(traces(&visit, before), usage(&visit));
    let has_traces = traces.is_ok();
    let is_known = kept.thread.is_some() || kept.total > 0;
    let mut traces = match (traces, unread) {
        (Ok(traces), unread) if is_known || !traces.is_empty() => {
            notices.extend(unread.map(|why| Notice::new("No messages", why)));
            traces
        }
        (Err(why), _) if is_known => {
            notices.push(Notice::new("No traces", why));
            Vec::new()
        }
        (_, Some(why)) => return Err(why.into()),
        (Err(why), None) => return Err(why),
        (Ok(_), None) => return Err(Error::NotFound("conversation").into()),
    };
    let usage = usage.unwrap_or_else(|why| {
        notices.extend(has_traces.then(|| Notice::new("No totals", why)));
        TokenTotals::default()
    });

    if let Some(first) = kept.messages.first().filter(|_| kept.has_earlier) {
        traces.retain(|trace| trace.end_nanos >= time(first));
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
    let turns = turns(&kept, &traces, of_traces);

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
        has_traces,
        earlier: kept
            .has_earlier
            .then(|| visit.address.with("page", page + 1)),
        later: page
            .checked_sub(1)
            .map(|page| visit.address.with("page", page)),
        memories: kept.memories(),
        scores,
    };
    Page::new(&conversation.title, &conversation)
}

fn turns(kept: &Stored, traces: &[Summary], mut scores: Vec<Score>) -> Vec<Turn> {
    let longest = trace_row::longest(traces);
    let mut with_scores = |trace: &&Summary| {
        let id = trace.trace_id.to_string();
        let own = scores.extract_if(.., |score| score.trace_id == id);
        (TraceRow::new(trace, longest), own.collect())
    };
    let read = |messages: &[&Message]| {
        let bytes = messages.iter().map(|message| message.content.len()).sum();
        let stored = messages.iter().map(|it| (it.role.word(), &*it.content));
        sized_work(bytes, || Exchange::end_of(&exchange::of_contents(stored)))
    };
    let sorted = turns::sort(&kept.messages, kept.shown.clone(), traces);
    Vec::from_iter(sorted.iter().map(|turn| Turn {
        start: turn.start,
        exchange: read(&turn.messages),
        traces: turn.traces.iter().map(&mut with_scores).collect(),
    }))
}
