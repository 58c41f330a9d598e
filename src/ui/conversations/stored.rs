//! What the memory domain has of a conversation, which may be nothing.

use std::ops::Range;
use std::sync::Arc;

use crate::domains::memory::{HistoryQuery, Memory, Message, Resource, Thread, Window};
use crate::state::{Direction, Error, Id, Paging};
use crate::ui::payload;
use crate::ui::visit::Visit;

const MESSAGES_PER_PAGE: u64 = 200;
/// So many on either side of a page tell which of its traces belong to the neighbouring pages.
const MARGIN: u64 = 40;

#[derive(Default)]
pub struct Stored {
    pub thread: Option<Arc<Thread>>,
    resource: Option<Arc<Resource>>,
    /// Oldest first, with the margins.
    pub messages: Vec<Arc<Message>>,
    /// The places of the page's own among them.
    pub shown: Range<usize>,
    pub total: u64,
    pub has_earlier: bool,
}

impl Stored {
    /// Pages are counted from the end.
    pub async fn read(visit: &Visit, page: u64) -> Result<Self, Error> {
        let (memory, id) = (visit.domain::<Memory>()?, Id::from(visit.id(0)));
        let thread = if_found(memory.thread(id.clone(), Default::default()).await)?;
        let resource = match &thread {
            Some(thread) => if_found(memory.resource(thread.resource_id.clone()).await)?,
            None => None,
        };

        let of_thread = |page, per_page| HistoryQuery {
            thread_id: vec![id.clone()],
            paging: Paging::new(page, per_page),
            ..HistoryQuery::default()
        };
        let mut newest = of_thread(page, MESSAGES_PER_PAGE);
        newest.paging.direction = Direction::Descending;
        let found = memory.list_messages(newest).await?;
        let mut margins = [Vec::new(), Vec::new()];
        let edges = [
            (
                found.items.last().filter(|_| found.position.has_more),
                MARGIN,
                0,
            ),
            (found.items.first().filter(|_| page > 0), 0, MARGIN),
        ];
        for (margin, (edge, before, after)) in margins.iter_mut().zip(edges) {
            let Some(edge) = edge else { continue };
            let include = vec![Window {
                id: edge.id.clone(),
                before,
                after,
            }];
            *margin = memory
                .list_messages(HistoryQuery {
                    include,
                    ..of_thread(0, 0)
                })
                .await?
                .items;
            margin.retain(|message| message.id != edge.id);
        }
        let [earlier, later] = margins;
        Ok(Self {
            thread,
            resource,
            shown: earlier.len()..earlier.len() + found.items.len(),
            messages: earlier
                .into_iter()
                .chain(found.items.into_iter().rev())
                .chain(later)
                .collect(),
            total: found.position.total.unwrap_or(0),
            has_earlier: found.position.has_more,
        })
    }

    /// Each with its heading.
    pub fn memories(&self) -> Vec<(&'static str, String)> {
        let (thread, resource) = (self.thread.as_ref(), self.resource.as_ref());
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
}

fn if_found<T>(found: Result<T, Error>) -> Result<Option<T>, Error> {
    match found {
        Err(Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}
