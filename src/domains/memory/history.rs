//! Lists of messages: from a thread's cached tail where it has the answer, or else from ClickHouse.

use std::sync::Arc;

use foldhash::HashMap;

use super::domain::Memory;
use super::history_query::{HistoryQuery, MessageFilter, Window};
use super::records::Message;
use super::tail::{TAIL_LEN, Tail, position};
use crate::clickhouse::sql;
use crate::state::{Direction, Id, Level, Page, Paging, Result, Select};

fn matching(tail: &Tail, filter: &MessageFilter) -> Vec<Arc<Message>> {
    let messages = tail.messages.iter();
    messages.filter(|m| filter.matches(m)).cloned().collect()
}

/// The page, if `tail` has all that is needed for it.
fn page_from(
    tail: &Tail,
    filter: &MessageFilter,
    paging: &Paging<Message>,
    with_total: bool,
) -> Option<Page<Arc<Message>>> {
    let mut page = paging.cut(matching(tail, filter));
    let starts_within = |start| tail.messages.first().is_some_and(|m| m.created_at < start);
    let has_all = tail.complete || filter.start.is_some_and(starts_within);
    if !(has_all || paging.is_descending() && page.position.has_more) {
        return None;
    }
    if !with_total {
        page.position.total = None;
    } else if !has_all {
        let counts = tail.counts.as_ref().filter(|_| filter.is_plain())?.iter();
        let wanted = counts.filter(|(resource, _)| filter.admits_resource(resource));
        page.position.total = Some(wanted.map(|(_, count)| count).sum());
    }
    Some(page)
}

impl Memory {
    /// Those that exist, oldest first.
    pub async fn messages_by_id(&self, ids: &[Id]) -> Result<Vec<Arc<Message>>> {
        let ids = Vec::from_iter(ids.iter().map(|id| &**id));
        let mut messages = Vec::from_iter(self.look_up(&ids).await?.into_iter().flatten());
        sort_unique(&mut messages);
        Ok(messages)
    }

    pub async fn list_messages(&self, query: HistoryQuery) -> Result<Page<Arc<Message>>> {
        let (filter, windows) = (query.filter()?, &query.include);
        let with_total = !windows.is_empty() || query.include_total != Some(false);
        let mut page = self.page(&filter, &query.paging, with_total).await?;
        if windows.is_empty() {
            return Ok(page);
        }
        let ids = Vec::from_iter(windows.iter().map(|window| &*window.id));
        for (window, target) in windows.iter().zip(self.look_up(&ids).await?) {
            if let Some(target) = target {
                let around = self.window(window, &target, filter.resource);
                page.items.extend(around.await?);
            }
        }
        sort_unique(&mut page.items);
        if query.paging.is_descending() {
            page.items.reverse();
        }
        let shown = page.items.iter().filter(|m| filter.matches(m)).count() as u64;
        page.position.has_more &= !filter.terms.is_empty() || Some(shown) < page.position.total;
        Ok(page)
    }

    async fn page(
        &self,
        filter: &MessageFilter<'_>,
        paging: &Paging<Message>,
        with_total: bool,
    ) -> Result<Page<Arc<Message>>> {
        if paging.size() == 0 {
            return Ok(paging.cut(Vec::new()));
        }
        if let [thread] = filter.threads
            && let Some(tail) = self.tail(thread, with_total && filter.is_plain()).await?
            && let Some(page) = page_from(&tail, filter, paging, with_total)
        {
            return Ok(page);
        }
        let select = filter.select().order(Message::CREATED_AT, paging.direction);
        self.store.page(select, paging, with_total).await
    }

    /// `None` on a server that is not the writer.
    async fn tail(&self, thread: &Id, with_counts: bool) -> Result<Option<Arc<Tail>>> {
        let Some(hold) = self.store.hold(Level::Record, &[thread]).await else {
            return Ok(None);
        };
        let key = (hold.epoch, thread.clone());
        let lacks_counts = |tail: &Tail| with_counts && !tail.complete && tail.counts.is_none();
        let cached = match self.tails.get(&key) {
            Some(tail) if !lacks_counts(&tail) => return Ok(Some(tail)),
            cached => cached,
        };
        let tail = async {
            match cached {
                Some(tail) => Ok(Tail::clone(&tail)),
                None => self.read_tail(thread).await,
            }
        };
        // Side by side, although a short thread will prove not to need them.
        let counts = async {
            match with_counts {
                true => self.count_by_resource(thread).await.map(Some),
                false => Ok(None),
            }
        };
        let (mut tail, counts) = tokio::try_join!(tail, counts)?;
        tail.counts = counts;
        let tail = Arc::new(tail);
        self.tails.set(key, tail.clone());
        Ok(Some(tail))
    }

    async fn count_by_resource(&self, thread: &str) -> Result<HashMap<Option<Id>, u64>> {
        let select = Select::by(Message::THREAD_ID, thread);
        let (columns, rest) = (sql!("resource_id, count()"), sql!("GROUP BY resource_id"));
        let counts: Vec<(Option<String>, u64)> =
            self.store.aggregate(&select, columns, rest).await?;
        let counts = counts
            .iter()
            .map(|(id, n)| (id.as_deref().map(Id::from), *n));
        Ok(counts.collect())
    }

    async fn read_tail(&self, thread: &str) -> Result<Tail> {
        let newest = Select::by(Message::THREAD_ID, thread)
            .order(Message::CREATED_AT, Direction::Descending)
            .limit(0, TAIL_LEN as u64 + 1)
            .in_one_pass();
        let mut messages = self.store.select(&newest).await?;
        let complete = messages.len() <= TAIL_LEN;
        messages.truncate(TAIL_LEN);
        messages.reverse();
        Ok(Tail {
            messages,
            complete,
            counts: None,
        })
    }

    /// The target with its neighbours in its own thread.
    async fn window(
        &self,
        window: &Window,
        target: &Arc<Message>,
        resource: Option<&str>,
    ) -> Result<Vec<Arc<Message>>> {
        let filter = MessageFilter {
            threads: std::slice::from_ref(&target.thread_id),
            resource,
            ..MessageFilter::default()
        };
        if !filter.matches(target) {
            return Ok(Vec::new());
        }
        let (time, sequence) = position(target);
        if let Some(tail) = self.tail(&target.thread_id, false).await? {
            let near = matching(&tail, &filter);
            let at = near.iter().position(|m| m.meta.sequence == sequence);
            if let Some(at) = at.filter(|at| tail.complete || *at as u64 >= window.before) {
                let end = near.len().min(at + 1 + window.after as usize);
                return Ok(near[at.saturating_sub(window.before as usize)..end].to_vec());
            }
        }
        let mut messages = vec![target.clone()];
        for (count, side, direction) in [
            (window.before, sql!("<"), Direction::Descending),
            (window.after, sql!(">"), Direction::Ascending),
        ] {
            if count == 0 {
                continue;
            }
            let select = filter.select().filter(sql!(
                "(toUnixTimestamp64Milli(created_at), row_sequence) {side} {target}",
                side,
                target = (time.0, sequence)
            ));
            let select = select.order(Message::CREATED_AT, direction).limit(0, count);
            messages.extend(self.store.select(&select).await?);
        }
        Ok(messages)
    }
}

/// Of two copies of a message that changed between reads, the newer stays.
fn sort_unique(messages: &mut Vec<Arc<Message>>) {
    messages.sort_by_key(|m| (m.meta.sequence, std::cmp::Reverse(m.meta.version)));
    messages.dedup_by_key(|message| message.meta.sequence);
    messages.sort_by_key(|message| position(message));
}
