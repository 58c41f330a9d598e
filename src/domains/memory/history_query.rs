//! The parameters of a list of messages, and the filter that is built from them.

use super::records::Message;
use crate::state::{
    Argument, Arguments, Column, Direction, Error, Id, Listing, Object, Paging, Result, Select,
    Time, params,
};

const MAX_WINDOWS: usize = 1000;

impl Listing for Message {
    const ORDERS: &[Column] = &[Self::CREATED_AT.column];
    const DIRECTION: Direction = Direction::Ascending;
    const PER_PAGE: Option<u64> = Some(40);
}

params! {
    pub struct HistoryQuery {
        thread_id: Vec<Id>,
        resource_id: Option<Id>,
        start: Option<Time>,
        end: Option<Time>,
        start_exclusive: Option<bool>,
        end_exclusive: Option<bool>,
        /// Members that the `metadata` in a message's content must have.
        metadata: Vec<Object>,
        include: Vec<Window>,
        include_total: Option<bool>,
        paging: Paging<Message>,
    }
}

/// A message to add to the page, with this many neighbours in its own thread.
#[derive(Clone)]
pub struct Window {
    pub id: Id,
    pub before: u64,
    pub after: u64,
}

params! {
    struct WindowMembers {
        id: Option<Id>,
        with_previous_messages: Option<u64>,
        with_next_messages: Option<u64>,
    }
}

impl Argument for Window {
    fn parse(name: &str, text: &str) -> Result<Self> {
        let object = <Object as Argument>::parse(name, text)?;
        let read = || {
            let mut arguments = Arguments::default();
            arguments.add_object(&object)?;
            let members: WindowMembers = arguments.read()?;
            let missing = || Error::invalid("id", "is required");
            Ok(Self {
                id: members.id.ok_or_else(missing)?,
                before: members.with_previous_messages.unwrap_or(0),
                after: members.with_next_messages.unwrap_or(0),
            })
        };
        read().map_err(|error: Error| error.within(name))
    }
}

/// A filter that can be evaluated in memory or turned into the equivalent query.
#[derive(Default)]
pub struct MessageFilter<'a> {
    pub threads: &'a [Id],
    pub resource: Option<&'a str>,
    /// Both inclusive.
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub terms: Vec<String>,
}

impl HistoryQuery {
    /// Also refuses a query that makes no sense.
    pub(super) fn filter(&self) -> Result<MessageFilter<'_>> {
        if self.thread_id.iter().any(|thread| thread.trim().is_empty()) {
            return Err(Error::invalid("threadId", "must not be blank"));
        }
        if self.thread_id.is_empty() && self.resource_id.is_none() {
            return Err(Error::invalid("threadId", "or resourceId is required"));
        }
        self.metadata.iter().try_for_each(check_metadata_filter)?;
        if self.include.len() > MAX_WINDOWS {
            let reason = format!("takes at most {MAX_WINDOWS} targets");
            return Err(Error::invalid("include", reason));
        }
        let step = |exclusive| i64::from(exclusive == Some(true));
        Ok(MessageFilter {
            threads: &self.thread_id,
            resource: self.resource_id.as_deref(),
            start: self.start.map(|at| Time(at.0 + step(self.start_exclusive))),
            end: self.end.map(|at| Time(at.0 - step(self.end_exclusive))),
            terms: self.metadata.iter().flat_map(Object::terms).collect(),
        })
    }
}

impl MessageFilter<'_> {
    pub fn matches(&self, message: &Message) -> bool {
        let (time, terms) = (message.created_at, &message.metadata_terms);
        (self.threads.is_empty() || self.threads.contains(&message.thread_id))
            && self.admits_resource(&message.resource_id)
            && self.start.is_none_or(|start| time >= start)
            && self.end.is_none_or(|end| time <= end)
            && self.terms.iter().all(|term| terms.contains(term))
    }

    pub fn admits_resource(&self, id: &Option<Id>) -> bool {
        self.resource.is_none() || self.resource == id.as_deref()
    }

    pub fn select(&self) -> Select<Message> {
        Select::all()
            .any_of(Message::THREAD_ID, self.threads)
            .equal(Message::RESOURCE_ID, self.resource)
            .between(Message::CREATED_AT, self.start, self.end)
            .all_terms(Message::METADATA_TERMS, &self.terms)
    }

    /// It tests nothing but the thread and the resource.
    pub fn is_plain(&self) -> bool {
        self.start.is_none() && self.end.is_none() && self.terms.is_empty()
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
