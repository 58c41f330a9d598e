//! Finds a batch's records and sorts them, which spares ClickHouse moving every column.
//!
//! Records are sorted in runs of bounded size. An ordinary batch is one run.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;

use bytes::{Buf, Bytes};

use super::key::LogKey;
use crate::ingest::Identities;
use crate::signals::attributes::shared::Shared;
use crate::signals::spans::MAX_START_NANOS;
use crate::wire::Fields;
use crate::wire::groups::{self, Group, MEMBERS};
use crate::wire::logs::log_record;

pub struct Row {
    pub key: LogKey,
    pub received_micros: u64,
    /// Numbers in [`Shared`].
    pub resource: u32,
    pub scope: u32,
    /// Which of the run's groups holds the record, and where.
    group: u32,
    bytes: Range<u32>,
}

impl Row {
    pub fn received_day(&self) -> u16 {
        (self.received_micros / 86_400_000_000) as u16
    }
}

/// What is left to read of one request.
pub struct Unread {
    groups: Peekable<Box<dyn Iterator<Item = Group> + Send>>,
    keys: Keys,
}

/// Names the records of one request in turn.
struct Keys {
    hash: u64,
    identities: Identities,
    received_micros: u64,
    next_place: u32,
}

impl Unread {
    pub fn new(request: Bytes, identities: Identities, received_micros: u64) -> Self {
        let hash = identities.hash_of(&request);
        let groups: Box<dyn Iterator<Item = Group> + Send> = Box::new(groups::groups(request));
        Self {
            groups: groups.peekable(),
            keys: Keys {
                hash,
                identities,
                received_micros,
                next_place: 0,
            },
        }
    }
}

impl Keys {
    /// The key and the time of receipt of the next record.
    #[inline]
    fn next(&mut self, time: u64) -> (LogKey, u64) {
        let (request_hash, place, received) =
            match self.identities.of_item(self.next_place as usize) {
                Some(it) => (it.hash, LogKey::IDENTIFIED, it.received_micros),
                None => (
                    self.hash,
                    self.identities.place_of(self.next_place),
                    self.received_micros,
                ),
            };
        self.next_place += 1;
        (
            LogKey {
                time,
                request_hash,
                place,
            },
            received,
        )
    }
}

#[derive(Default)]
pub struct Run {
    /// In the table's order, with one copy of a record that came more than once.
    pub rows: Vec<Row>,
    pub shared: Shared,
    groups: Vec<Bytes>,
}

impl Run {
    /// Reads records until the run takes `max_bytes`, beside its first resource and scope. If
    /// those counted, huge ones would get a run for each record.
    pub fn read(requests: &mut VecDeque<Unread>, max_bytes: usize) -> Self {
        let (mut run, mut limit) = (Self::default(), None);
        while limit.is_none_or(|limit| run.bytes() < limit)
            && let Some(request) = requests.front_mut()
        {
            let Some(group) = request.groups.peek_mut() else {
                requests.pop_front();
                continue;
            };
            let (resource, scope) = run.shared.add(&group.resource, &group.scope);
            let limit = *limit.get_or_insert(run.bytes() + max_bytes);
            let room = limit.saturating_sub(run.bytes()) / size_of::<Row>();
            let (most, mut fields) = (run.rows.len() + room.max(1), Fields(&group.fields));
            while run.rows.len() < most
                && let Some((_, record)) = fields.find(|(number, _)| *number == MEMBERS)
            {
                let end = (group.fields.len() - fields.0.len()) as u32;
                let (key, received_micros) = request.keys.next(time_of(record.bytes()));
                run.rows.push(Row {
                    key,
                    received_micros,
                    resource,
                    scope,
                    group: run.groups.len() as u32,
                    bytes: end - record.bytes().len() as u32..end,
                });
            }
            let read = group.fields.len() - fields.0.len();
            run.groups.push(group.fields.clone());
            group.fields.advance(read);
            if group.fields.is_empty() {
                request.groups.next();
            }
        }
        // The stable sort merges the requests, each of which is nearly in order already.
        run.rows.sort_by_key(|row| row.key);
        run.rows.dedup_by_key(|row| row.key);
        run
    }

    /// The protobuf of a row's record.
    #[inline]
    pub fn record(&self, row: &Row) -> &[u8] {
        &self.groups[row.group as usize][row.bytes.start as usize..row.bytes.end as usize]
    }

    fn bytes(&self) -> usize {
        let own = self.rows.len() * size_of::<Row>() + self.groups.len() * size_of::<Bytes>();
        own + self.shared.bytes()
    }
}

/// Never the time of receipt, which would differ in a resend.
#[inline]
fn time_of(record: &[u8]) -> u64 {
    let mut observed = 0;
    for (number, value) in Fields(record) {
        match (number, value.number()) {
            (log_record::TIME, time @ 1..) => return time.min(MAX_START_NANOS),
            (log_record::OBSERVED_TIME, time) => observed = time,
            _ => {}
        }
    }
    observed.min(MAX_START_NANOS)
}
