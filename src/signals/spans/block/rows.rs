//! Finds a batch's spans and sorts them, which spares ClickHouse moving every column.
//!
//! Spans are sorted in runs of bounded size. An ordinary batch is one run.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;

use bytes::{Buf, Bytes};

use crate::signals::attributes::shared::Shared;
use crate::wire::Fields;
use crate::wire::groups::{self, Group, MEMBERS};
use crate::wire::schema::span;

/// `toStartOfFiveMinutes`, the table's first key, works up to early 2106.
pub const MAX_START_NANOS: u64 = 4_294_900_000 * 1_000_000_000;
pub const BUCKET_SECONDS: u32 = 300;

/// A version's bits, from the top: two for the source, one for having ended, and the receipt time.
pub const ENDED: u64 = 1 << 61;
pub const FROM_MASTRA: u64 = 1 << 62;

/// OTLP's flags for a parent that lies outside Mastra, which calls such a span a root.
pub const REMOTE_PARENT: u32 = 0x300;

pub struct Row {
    pub bucket: u32,
    pub trace_id: u128,
    pub span_id: u64,
    pub version: u64,
    pub start_seconds: u32,
    /// Numbers in [`Shared`].
    pub resource: u32,
    pub scope: u32,
    /// Which of the run's groups holds the span, and where.
    group: u32,
    place: Range<u32>,
}

impl Row {
    pub fn received_day(&self) -> u16 {
        received_day(self.version)
    }
}

pub fn received_day(version: u64) -> u16 {
    (version % ENDED / 86_400_000_000) as u16
}

/// What is left to read of one request.
pub struct Unread {
    groups: Peekable<Box<dyn Iterator<Item = Group> + Send>>,
    /// The source and the receipt time.
    version: u64,
}

impl Unread {
    pub fn new(request: Bytes, version: u64) -> Self {
        let groups: Box<dyn Iterator<Item = Group> + Send> = Box::new(groups::groups(request));
        Self {
            groups: groups.peekable(),
            version,
        }
    }
}

#[derive(Default)]
pub struct Run {
    /// In the table's order, with only the winning copy of a span that came more than once.
    pub rows: Vec<Row>,
    pub shared: Shared,
    groups: Vec<Bytes>,
}

impl Run {
    /// Reads requests until the run takes `max_bytes`. It cuts a request only if that alone takes
    /// as much, so a run may reach twice the size.
    pub fn read(requests: &mut VecDeque<Unread>, max_bytes: usize) -> Self {
        let mut run = Self::default();
        while run.bytes() < max_bytes
            && let Some(request) = requests.front_mut()
        {
            if !run.add_request(request, max_bytes) {
                // Of two copies of a span in one request the later wins, in whichever run it is.
                request.version += 1;
                break;
            }
            requests.pop_front();
        }
        let key = |row: &Row| (row.bucket, row.trace_id, row.span_id);
        let rank = |row: &Row| (row.version, row.group, row.place.start);
        let order = |a: &Row, b: &Row| key(a).cmp(&key(b)).then_with(|| rank(b).cmp(&rank(a)));
        run.rows.sort_unstable_by(order);
        run.rows.dedup_by_key(|row| key(row));
        run
    }

    /// The protobuf of a row's span.
    #[inline]
    pub fn span(&self, row: &Row) -> &[u8] {
        &self.groups[row.group as usize][row.place.start as usize..row.place.end as usize]
    }

    fn bytes(&self) -> usize {
        let own = self.rows.len() * size_of::<Row>() + self.groups.len() * size_of::<Bytes>();
        own + self.shared.bytes()
    }

    /// Returns whether all of it was read.
    fn add_request(&mut self, request: &mut Unread, max_bytes: usize) -> bool {
        let mut limit = None;
        while let Some(group) = request.groups.peek_mut() {
            if limit.is_some_and(|limit| self.bytes() >= limit) {
                return false;
            }
            let numbers = self.shared.add(&group.resource, &group.scope);
            // The first resource and scope do not count, or huge ones would get a run for each span.
            let limit = *limit.get_or_insert(self.bytes() + max_bytes);
            let room = limit.saturating_sub(self.bytes()) / size_of::<Row>();
            self.add_spans(&mut group.fields, room.max(1), numbers, request.version);
            if !group.fields.is_empty() {
                return false;
            }
            request.groups.next();
        }
        true
    }

    /// Takes up to `count` spans off the front of a scope's fields.
    fn add_spans(&mut self, unread: &mut Bytes, count: usize, shared: (u32, u32), version: u64) {
        let (group, most) = (self.groups.len() as u32, self.rows.len() + count);
        let mut fields = Fields(unread);
        while self.rows.len() < most
            && let Some((number, value)) = fields.next()
        {
            if number != MEMBERS {
                continue;
            }
            let end = (unread.len() - fields.0.len()) as u32;
            self.rows.push(Row {
                resource: shared.0,
                scope: shared.1,
                group,
                place: end - value.bytes().len() as u32..end,
                ..row(value.bytes(), version)
            });
        }
        let read = unread.len() - fields.0.len();
        self.groups.push(unread.clone());
        unread.advance(read);
    }
}

#[inline]
fn row(span: &[u8], version: u64) -> Row {
    let (mut trace_id, mut span_id, mut start, mut end) = (&[][..], &[][..], 0, 0);
    for (number, value) in Fields(span) {
        match number {
            span::TRACE_ID => trace_id = value.bytes(),
            span::SPAN_ID => span_id = value.bytes(),
            span::START => start = value.number(),
            span::END => end = value.number(),
            // A checked span has each of these once, and they mostly come before the attributes.
            _ if end != 0 && start != 0 && !trace_id.is_empty() && !span_id.is_empty() => break,
            _ => {}
        }
    }
    let start_seconds = (start.min(MAX_START_NANOS) / 1_000_000_000) as u32;
    Row {
        bucket: start_seconds / BUCKET_SECONDS,
        trace_id: u128::from_be_bytes(trace_id.try_into().unwrap_or_default()),
        span_id: u64::from_be_bytes(span_id.try_into().unwrap_or_default()),
        version: version | if end == 0 { 0 } else { ENDED },
        start_seconds,
        resource: 0,
        scope: 0,
        group: 0,
        place: 0..0,
    }
}
