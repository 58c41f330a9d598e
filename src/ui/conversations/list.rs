//! The conversations that are stored or that spans name, the last active first.

use std::cmp::Reverse;
use std::sync::Arc;

use askama::Template;
use foldhash::HashMap;

use crate::api::problem::Problem;
use crate::domains::memory::{Memory, Thread};
use crate::signals::spans::query::{Column, Filter, Predicate};
use crate::state::{Error, Time};
use crate::support::clock::NANOS_PER_SECOND;
use crate::ui::address::Address;
use crate::ui::format::{self, Moment};
use crate::ui::page::{Notice, Page};
use crate::ui::pager::Pager;
use crate::ui::visit::Visit;

const PER_PAGE: u64 = 50;
/// A page is cut from the tops of several lists, which are read down to its end.
const MAX_PAGES: u64 = 200;
/// How far back a large store's spans are read.
const RECENT_NANOS: u64 = 24 * 3600 * NANOS_PER_SECOND;

#[derive(Template)]
#[template(path = "conversations.html")]
struct List<'a> {
    address: &'a Address,
    notices: Vec<Notice>,
    /// Where the spans that were read begin, unless all were.
    spans_since: Option<Moment>,
    lines: Vec<Line>,
    pager: Pager,
}

#[derive(Default)]
struct Line {
    id: String,
    /// `None` for one that is known only from spans or messages.
    thread: Option<Arc<Thread>>,
    user: String,
    started: Option<Moment>,
    active: Moment,
    excerpt: String,
}

#[derive(Default)]
struct Lines(HashMap<String, Line>);

impl Lines {
    fn note(&mut self, id: &str, active: Time) -> &mut Line {
        let line = self.0.entry(id.to_owned()).or_default();
        line.id = id.to_owned();
        line.active = line.active.max(active.into());
        line
    }
}

/// What is asked for, and how many of each source.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    phrase: &'a str,
    user: Option<&'a str>,
    most: u64,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let (address, page) = (&visit.address, visit.page_number()?);
    if page >= MAX_PAGES {
        return Err(Problem::invalid(
            "page",
            format!("must be under {MAX_PAGES}: search for a phrase or a user"),
        ));
    }
    let wanted = Wanted {
        phrase: address.get("q"),
        user: address.given("resourceId"),
        most: (page + 1) * PER_PAGE + 1,
    };
    let (mut lines, mut notices) = (Lines::default(), Vec::new());
    let named = add_named(&visit, &wanted, &mut lines).await;
    let stored = add_stored(&visit, &wanted, &mut lines).await;
    if let Err(why) = stored {
        // Spans alone may not tell that there is nothing.
        if lines.0.is_empty() {
            return Err(why.into());
        }
        notices.push(Notice::new("Only those that spans name are listed", why));
    }
    let spans_since = named.unwrap_or_else(|why| {
        notices.push(Notice::new("Only those that are stored are listed", why));
        None
    });
    let mut lines = Vec::from_iter(lines.0.into_values());
    lines.sort_by_cached_key(|line| (Reverse(line.active), line.id.clone()));
    let has_more = lines.len() as u64 >= wanted.most;
    lines.truncate(wanted.most as usize - 1);
    lines.drain(..lines.len().min((page * PER_PAGE) as usize));
    let pager = Pager::new(address, page, has_more);
    Page::new(
        "Conversations",
        &List {
            address,
            notices,
            spans_since,
            lines,
            pager,
        },
    )
}

async fn add_named(
    visit: &Visit,
    wanted: &Wanted<'_>,
    lines: &mut Lines,
) -> Result<Option<Moment>, Problem> {
    let spans = visit.spans()?;
    let mut range = spans.recent_range().await?;
    range.from = range.from.map(|from| from.saturating_sub(RECENT_NANOS));
    let phrase = Some(wanted.phrase).filter(|phrase| !phrase.is_empty());
    let tests = [
        phrase.map(|phrase| Predicate::MentionsAnywhere(phrase.to_owned())),
        wanted.user.map(|user| Column::UserId.equals(user)),
    ];
    let tests = tests
        .into_iter()
        .flatten()
        .map(|test| range.predicate().and(test).for_some_span());
    let filter = Filter::during(range).and(Predicate::all(tests));
    for thread in spans.threads(&filter, wanted.most).await? {
        let line = lines.note(&thread.id, Time(thread.last_millis));
        line.started = Some(Moment::from_millis(thread.first_millis)).filter(|_| phrase.is_none());
        line.user = wanted.user.map_or(thread.user, str::to_owned);
    }
    Ok(range.from.map(Moment::from_nanos))
}

/// Also finds the records of those that are listed already.
async fn add_stored(visit: &Visit, wanted: &Wanted<'_>, lines: &mut Lines) -> Result<(), Error> {
    let (memory, Wanted { phrase, user, most }) = (visit.domain::<Memory>()?, *wanted);
    for thread in memory.threads_titled(phrase, user, most).await? {
        lines.note(&thread.id, thread.updated_at).thread = Some(thread.clone());
    }
    if !phrase.is_empty() {
        for mention in memory.mentions(phrase, user, most).await? {
            lines.note(&mention.thread_id, mention.time).excerpt = mention.excerpt;
        }
    }
    let unknown = lines.0.values().filter(|line| line.thread.is_none());
    let unknown = Vec::from_iter(unknown.map(|line| &*line.id));
    for thread in memory.threads_by_id(&unknown).await? {
        lines.note(&thread.id, Time(0)).thread = Some(thread.clone());
    }
    lines.0.retain(|_, line| {
        let is_named = user.is_none_or(|user| line.user == user);
        if let Some(thread) = &line.thread {
            (line.user, line.started) = (
                thread.resource_id.to_string(),
                Some(thread.created_at.into()),
            );
        }
        is_named || user == Some(&line.user)
    });
    Ok(())
}

impl Line {
    fn title(&self) -> String {
        format::label(self.thread.as_ref().map(|thread| &*thread.title), &self.id)
    }
}
