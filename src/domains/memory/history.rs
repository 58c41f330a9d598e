//! Lists of messages: filters, pages, and the windows that `include` adds.

use std::sync::Arc;

use super::messages::messages_json;
use super::tail::{TAIL_LEN, Tail, position};
use super::{MESSAGES, Memory};
use crate::state::{
    Criteria, Error, Level, Listing, Object, Outcome, Page, Paging, Result, Row, Select,
};

const MAX_WINDOWS: usize = 1000;

pub const HISTORY: Listing = Listing {
    filters: &[],
    others: &[
        "threadId",
        "resourceId",
        "start",
        "end",
        "startExclusive",
        "endExclusive",
        "metadata",
        "include",
        "includeTotal",
    ],
    orders: &["createdAt"],
    descending: false,
    per_page: Some(40),
};

#[derive(Default)]
struct Filter<'a> {
    threads: Vec<&'a str>,
    resource: Option<&'a str>,
    /// Both inclusive.
    start: Option<i64>,
    end: Option<i64>,
    terms: Vec<String>,
}

struct Window {
    id: String,
    before: u64,
    after: u64,
}

impl<'a> Filter<'a> {
    fn read(criteria: &'a Criteria) -> Result<Self> {
        let (threads, resource) = (criteria.all("threadId"), criteria.text("resourceId"));
        if threads.iter().any(|thread| thread.trim().is_empty()) {
            return Err(Error::invalid("threadId", "must not be blank"));
        }
        if threads.is_empty() && resource.is_none() {
            return Err(Error::invalid("threadId", "or resourceId is required"));
        }
        let step = |name| Result::<_>::Ok(i64::from(criteria.flag(name)? == Some(true)));
        let (after, before) = (step("startExclusive")?, step("endExclusive")?);
        let mut terms = Vec::new();
        for metadata in criteria.objects("metadata")? {
            check_metadata_filter(&metadata)?;
            terms.extend(metadata.terms());
        }
        Ok(Self {
            threads,
            resource,
            start: criteria.time("start")?.map(|start| start + after),
            end: criteria.time("end")?.map(|end| end - before),
            terms,
        })
    }

    fn matches(&self, message: &Row) -> bool {
        let (time, terms) = (message.integer("createdAt"), message.text("metadataTerms"));
        (self.threads.is_empty() || self.threads.contains(&message.text("threadId")))
            && self
                .resource
                .is_none_or(|id| message.optional_text("resourceId") == Some(id))
            && self.start.is_none_or(|start| time >= start)
            && self.end.is_none_or(|end| time <= end)
            && self.terms.iter().all(|term| terms.contains(term))
    }

    fn select(&self) -> Select {
        let mut select = Select::all(&MESSAGES);
        if !self.threads.is_empty() {
            select = select.one_of("threadId", &self.threads);
        }
        if let Some(resource) = self.resource {
            select = select.equal("resourceId", resource);
        }
        select
            .time("createdAt", ">=", self.start)
            .time("createdAt", "<=", self.end)
            .terms("metadataTerms", "AND", &self.terms)
    }

    fn is_plain(&self) -> bool {
        self.start.is_none() && self.end.is_none() && self.terms.is_empty()
    }

    /// The page, if `tail` has all that is needed for it.
    fn page_from(&self, tail: &Tail, paging: Paging, with_total: bool) -> Option<Page> {
        let mut rows = Vec::from_iter(tail.messages.iter().filter(|m| self.matches(m)).cloned());
        let (found, oldest) = (rows.len() as u64, tail.messages.first());
        let starts_within = |start| oldest.is_some_and(|m| m.integer("createdAt") < start);
        let has_all = tail.complete || self.start.is_some_and(starts_within);
        if !(has_all || paging.descending && found > paging.end()) {
            return None;
        }
        let total = match with_total {
            false => None,
            true if has_all => Some(found),
            true => {
                let counts = tail.counts.as_ref().filter(|_| self.is_plain())?.iter();
                let wanted = |id: Option<&str>| self.resource.is_none() || self.resource == id;
                Some(
                    counts
                        .filter(|(id, _)| wanted(id.as_deref()))
                        .map(|(_, n)| n)
                        .sum(),
                )
            }
        };
        if paging.descending {
            rows.reverse();
        }
        rows.truncate(paging.end() as usize);
        rows.drain(..rows.len().min(paging.offset() as usize));
        Some(Page {
            paging,
            rows,
            total,
            has_more: found > paging.end(),
        })
    }
}

fn check_metadata_filter(metadata: &Object) -> Result<()> {
    for (key, value) in metadata.members() {
        let name = String::from_utf8_lossy(key);
        let is_identifier = key.first().is_some_and(|first| !first.is_ascii_digit())
            && key.len() <= 128
            && key
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        let reason = if !is_identifier {
            "must be an identifier of at most 128 characters"
        } else if matches!(&*name, "__proto__" | "prototype" | "constructor") {
            "is a reserved name"
        } else if matches!(value.first(), Some(b'{' | b'[')) {
            "must be a string, a number, true, false or null"
        } else {
            continue;
        };
        return Err(Error::invalid(name, reason).within("metadata"));
    }
    Ok(())
}

fn read_windows(criteria: &Criteria) -> Result<Vec<Window>> {
    let read = |object: &Object| {
        let mut window = Criteria::default();
        window.add_object(object)?;
        let id = window
            .text("id")
            .ok_or_else(|| Error::invalid("id", "is required"))?;
        Ok(Window {
            id: id.to_owned(),
            before: window.count("withPreviousMessages")?.unwrap_or(0),
            after: window.count("withNextMessages")?.unwrap_or(0),
        })
    };
    let objects = criteria.objects("include")?;
    if objects.len() > MAX_WINDOWS {
        return Err(Error::invalid(
            "include",
            format!("takes at most {MAX_WINDOWS} targets"),
        ));
    }
    let windows: Result<_> = objects.iter().map(read).collect();
    windows.map_err(|error| error.within("include"))
}

impl Memory {
    pub async fn list_messages(&self, criteria: &Criteria) -> Result<Outcome> {
        let ids = criteria.all("id");
        if !ids.is_empty() {
            criteria.allow_only(&["id"])?;
            let mut messages = Vec::from_iter(self.look_up(&ids).await?.into_iter().flatten());
            sort_unique(&mut messages);
            return Ok(messages_json(&messages).into());
        }
        let (filter, paging) = (Filter::read(criteria)?, HISTORY.paging(criteria)?);
        let windows = read_windows(criteria)?;
        let with_total = !windows.is_empty() || criteria.flag("includeTotal")? != Some(false);
        let mut page = self.page(&filter, paging, with_total).await?;
        if windows.is_empty() {
            return Ok(page.flat("messages").into());
        }
        let ids = Vec::from_iter(windows.iter().map(|window| window.id.as_str()));
        for (window, target) in windows.iter().zip(self.look_up(&ids).await?) {
            if let Some(target) = target {
                page.rows
                    .extend(self.window(window, &target, filter.resource).await?);
            }
        }
        sort_unique(&mut page.rows);
        if paging.descending {
            page.rows.reverse();
        }
        let shown = page
            .rows
            .iter()
            .filter(|message| filter.matches(message))
            .count();
        page.has_more &= !filter.terms.is_empty() || Some(shown as u64) < page.total;
        Ok(page.flat("messages").into())
    }

    async fn page(&self, filter: &Filter<'_>, paging: Paging, with_total: bool) -> Result<Page> {
        if paging.size() == 0 {
            return Ok(Page {
                paging,
                rows: Vec::new(),
                total: Some(0),
                has_more: false,
            });
        }
        if let [thread] = filter.threads[..]
            && let Some(tail) = self.tail(thread, with_total && filter.is_plain()).await?
            && let Some(page) = filter.page_from(&tail, paging, with_total)
        {
            return Ok(page);
        }
        let select = filter.select().order("createdAt", paging.descending);
        self.store.page(select, paging, with_total).await
    }

    /// `None` on a server that is not the writer.
    async fn tail(&self, thread: &str, with_counts: bool) -> Result<Option<Arc<Tail>>> {
        let Some(hold) = self.store.hold(Level::Record, &[thread]).await else {
            return Ok(None);
        };
        let key = (hold.epoch, thread.to_owned());
        let lacks_counts = |tail: &Tail| with_counts && !tail.complete && tail.counts.is_none();
        let mut tail = match self.tails.get(&key) {
            Some(tail) if !lacks_counts(&tail) => return Ok(Some(tail)),
            Some(tail) => Tail::clone(&tail),
            None => {
                let count = TAIL_LEN as u64 + 1;
                let newest = self.store.select_top(&MESSAGES, thread, "createdAt", count);
                let mut messages = newest.await?;
                let complete = messages.len() <= TAIL_LEN;
                messages.truncate(TAIL_LEN);
                messages.reverse();
                Tail {
                    messages,
                    complete,
                    counts: None,
                }
            }
        };
        if lacks_counts(&tail) {
            let select = Select::all(&MESSAGES).equal("threadId", thread);
            let columns = "resource_id, count()";
            let counts: Vec<(Option<String>, u64)> = self
                .store
                .aggregate(&select, columns, "GROUP BY resource_id")
                .await?;
            tail.counts = Some(counts.into_iter().collect());
        }
        let tail = Arc::new(tail);
        self.tails.set(key, tail.clone());
        Ok(Some(tail))
    }

    /// The target with its neighbours in its own thread.
    async fn window(
        &self,
        window: &Window,
        target: &Arc<Row>,
        resource: Option<&str>,
    ) -> Result<Vec<Arc<Row>>> {
        let filter = Filter {
            threads: vec![target.text("threadId")],
            resource,
            ..Filter::default()
        };
        if !filter.matches(target) {
            return Ok(Vec::new());
        }
        if let Some(tail) = self.tail(target.text("threadId"), false).await? {
            let near = Vec::from_iter(tail.messages.iter().filter(|m| filter.matches(m)).cloned());
            let at = near
                .iter()
                .position(|message| message.sequence == target.sequence);
            if let Some(at) = at.filter(|at| tail.complete || *at as u64 >= window.before) {
                let end = near.len().min(at + 1 + window.after as usize);
                return Ok(near[at.saturating_sub(window.before as usize)..end].to_vec());
            }
        }
        let (time, sequence) = position(target);
        let mut messages = vec![target.clone()];
        for (count, side, descending) in [(window.before, "<", true), (window.after, ">", false)] {
            if count == 0 {
                continue;
            }
            let place = "(toUnixTimestamp64Milli(created_at), row_sequence)";
            let select = filter
                .select()
                .filter(&format!("{place} {side} ({time}, {sequence})"));
            let select = select.order("createdAt", descending).limit(0, count);
            messages.extend(self.store.select(&select).await?);
        }
        Ok(messages)
    }
}

/// Of two copies of a message that changed between reads, the newer stays.
fn sort_unique(messages: &mut Vec<Arc<Row>>) {
    messages.sort_by_key(|message| (message.sequence, std::cmp::Reverse(message.version)));
    messages.dedup_by_key(|message| message.sequence);
    messages.sort_by_key(|message| position(message));
}
