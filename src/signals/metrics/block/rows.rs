//! Finds the points of a batch, names their series, and sorts them as the table does.

use std::ops::Range;

use bytes::{Buf, Bytes};
use foldhash::HashMap;

use super::labels::{self, Labels, chain};
use crate::clickhouse::native::Dictionary;
use crate::ingest::{Entry, Identity};
use crate::signals::attributes::shared::Shared;
use crate::signals::metrics::point::{Point, attributes_field};
use crate::support::clock::NANOS_PER_SECOND;
use crate::wire::Fields;
use crate::wire::groups::{self, Header, MEMBERS};
use crate::wire::metrics::{Data, metric, sum};

/// The table's key holds no later time. What a point's time has beyond it is in `excess_nanos`.
pub const MAX_TIME_NANOS: u64 = u32::MAX as u64 * NANOS_PER_SECOND;
const NANOS_PER_HOUR: u64 = 3600 * NANOS_PER_SECOND;
const MICROS_PER_DAY: u64 = 86_400_000_000;
/// A row here, and in the columns of fixed width.
const ROW_BYTES: usize = size_of::<Row>() + 192;
/// The most that a byte of a point takes in its lists: a count of one byte becomes eight.
const LIST_GROWTH: usize = 8;

/// How many points of the current metric had each series and times. They are not copies, even if
/// they are equal: they differed in an attribute that was masked or dropped.
type Twins = HashMap<[u64; 3], u32>;

/// The points that are in no piece yet.
pub struct Unread {
    metrics: Box<dyn Iterator<Item = Metric> + Send>,
    current: Option<Metric>,
    twins: Twins,
}

struct Metric {
    resource: Header,
    scope: Header,
    fields: Bytes,
    kind: u32,
    temporality: i32,
    is_monotonic: bool,
    /// What is left of the message that holds the points.
    points: Bytes,
    received_day: u16,
    /// Of its one point, if that came with an id.
    identity: Option<Identity>,
}

impl Unread {
    pub fn new(entries: Vec<Entry>) -> anyhow::Result<Self> {
        let mut requests = Vec::new();
        for entry in entries {
            let day = (entry.received_micros / MICROS_PER_DAY) as u16;
            requests.push((entry.request()?, day));
        }
        let mut metrics = Box::new(requests.into_iter().flat_map(|((request, ids), day)| {
            let metrics = groups::groups(request).flat_map(move |group| {
                let read = move |fields| Metric::read(&group.resource, &group.scope, fields, day);
                groups::each(group.fields, MEMBERS).filter_map(read)
            });
            metrics.enumerate().map(move |(index, metric)| Metric {
                identity: ids.of_item(index),
                ..metric
            })
        }));
        Ok(Self {
            current: metrics.next(),
            metrics,
            twins: HashMap::default(),
        })
    }

    pub fn has_more(&self) -> bool {
        self.current.is_some()
    }
}

impl Metric {
    fn read(resource: &Header, scope: &Header, fields: Bytes, received_day: u16) -> Option<Self> {
        let data = Data::of(&fields).filter(|data| data.points().next().is_some())?;
        let (mut temporality, mut is_monotonic) = (0, false);
        for (number, value) in Fields(data.fields) {
            match (number, data.number) {
                (_, metric::GAUGE | metric::SUMMARY) => break,
                (sum::TEMPORALITY, _) => temporality = value.number() as i32,
                (sum::IS_MONOTONIC, metric::SUM) => is_monotonic = value.number() != 0,
                _ => {}
            }
        }
        Some(Self {
            resource: resource.clone(),
            scope: scope.clone(),
            kind: data.number,
            temporality,
            is_monotonic,
            points: fields.slice_ref(data.fields),
            fields,
            received_day,
            identity: None,
        })
    }
}

/// What the points of one metric share. The numbers are those of the run's dictionaries.
pub struct Head {
    pub name: Bytes,
    pub kind: u32,
    pub temporality: i32,
    pub is_monotonic: bool,
    pub unit: u32,
    pub description: u32,
    pub metadata: u32,
    pub resource: u32,
    pub scope: u32,
    pub received_day: u16,
    pub identity: Option<Identity>,
    pub points: Bytes,
}

/// The table's sorting key, in its order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The name's number, and once the run is read, its rank.
    name: u32,
    hour: u32,
    pub series: u64,
    time: u64,
    start: u64,
    pub twin: u32,
    int: i64,
    double: u64,
    count: u64,
}

pub struct Row {
    pub key: Key,
    pub head: u32,
    pub labels: u32,
    /// In its head's `points`.
    pub place: Range<u32>,
}

/// The rows of one piece.
#[derive(Default)]
pub struct Run {
    pub rows: Vec<Row>,
    pub heads: Vec<Head>,
    pub shared: Shared,
    pub labels: Labels,
    pub metadata: Labels,
    pub units: Dictionary,
    pub descriptions: Dictionary,
    name_numbers: HashMap<Bytes, u32>,
    resource_hashes: Vec<u64>,
    scope_hashes: Vec<u64>,
    row_bytes: usize,
}

impl Run {
    /// Reads at least one point, and stops once it takes `most` bytes.
    pub fn read(unread: &mut Unread, most: usize) -> Self {
        let mut run = Self::default();
        while let Some(metric) = &mut unread.current {
            if run.add_points(metric, &mut unread.twins, most) {
                unread.current = unread.metrics.next();
                // Clearing costs time by the capacity, which one large metric may have raised.
                unread.twins.clear();
                unread.twins.shrink_to(1024);
            }
            if run.bytes() >= most {
                break;
            }
        }
        run.sort();
        run
    }

    /// An estimate of the memory that it takes, with its columns.
    pub fn bytes(&self) -> usize {
        let texts = self.units.bytes() + self.descriptions.bytes();
        self.row_bytes
            + 3 * self.shared.bytes()
            + self.labels.bytes()
            + self.metadata.bytes()
            + texts
    }

    /// Returns whether it reached the metric's end.
    fn add_points(&mut self, of: &mut Metric, twins: &mut Twins, most: usize) -> bool {
        let (head, (name, seed)) = (self.heads.len() as u32, self.add_head(of));
        let (mut fields, first) = (Fields(&of.points), self.rows.len());
        loop {
            let unread = fields.0.len();
            let Some((_, bytes)) = fields.find(|(number, _)| *number == sum::POINTS) else {
                return true;
            };
            if self.rows.len() > first && self.bytes() >= most {
                of.points.advance(of.points.len() - unread);
                return false;
            }
            let (bytes, end) = (bytes.bytes(), of.points.len() - fields.0.len());
            let point = Point::read(of.kind, bytes);
            let (labels, hash) = self.labels.add(bytes, attributes_field(of.kind));
            let mut key = Key::new(name, chain(seed, &[&hash.to_le_bytes()]), &point);
            let seen = twins.entry([key.series, key.time, key.start]).or_default();
            (key.twin, *seen) = (*seen, *seen + 1);
            if let Some(identity) = of.identity {
                key.twin = identity.hash as u32;
            }
            self.row_bytes += ROW_BYTES + list_bytes(of.kind, &point, bytes);
            let place = (end - bytes.len()) as u32..end as u32;
            self.rows.push(Row {
                key,
                head,
                labels,
                place,
            });
        }
    }

    /// Returns the name's number, and the hash of all that names a series but the attributes.
    fn add_head(&mut self, of: &Metric) -> (u32, u64) {
        let (resource, scope) = self.shared.add(&of.resource, &of.scope);
        if resource as usize == self.resource_hashes.len() {
            let attributes = labels::hash(&of.resource.message);
            let hash = chain(attributes, &[&of.resource.schema_url]);
            self.resource_hashes.push(hash);
        }
        if scope as usize == self.scope_hashes.len() {
            let hash = chain(0, &[&self.shared.scopes[scope as usize]]);
            self.scope_hashes.push(hash);
        }
        let text = |number| Fields(&of.fields).get(number);
        let (name, unit) = (of.fields.slice_ref(text(metric::NAME)), text(metric::UNIT));
        let kind = [of.kind as u8, of.temporality as u8, of.is_monotonic.into()];
        let of_scope = self.scope_hashes[scope as usize].to_le_bytes();
        let parts: [&[u8]; 4] = [&of_scope, &name, unit, &kind];
        let seed = chain(self.resource_hashes[resource as usize], &parts);
        let next = self.name_numbers.len() as u32;
        let number = *self.name_numbers.entry(name.clone()).or_insert(next);
        self.row_bytes += 2 * size_of::<Head>() + usize::from(number == next) * 2 * name.len();
        self.heads.push(Head {
            name,
            kind: of.kind,
            temporality: of.temporality,
            is_monotonic: of.is_monotonic,
            unit: self.units.intern(unit),
            description: self.descriptions.intern(text(metric::DESCRIPTION)),
            metadata: self.metadata.add(&of.fields, metric::METADATA).0,
            resource,
            scope,
            received_day: of.received_day,
            identity: of.identity,
            points: of.points.clone(),
        });
        (number, seed)
    }

    fn sort(&mut self) {
        let mut names = Vec::from_iter(self.name_numbers.drain());
        names.sort_unstable();
        let mut ranks = vec![0; names.len()];
        for (rank, (_, number)) in (0..).zip(names) {
            ranks[number as usize] = rank;
        }
        for row in &mut self.rows {
            row.key.name = ranks[row.key.name as usize];
        }
        // ClickHouse is told that no row of a block replaces another. The latest copy stays, so
        // that retention counts from it.
        let order = |row: &Row| (row.key, std::cmp::Reverse(row.head));
        self.rows.sort_unstable_by_key(order);
        self.rows.dedup_by_key(|row| row.key);
    }
}

/// The most that a point takes in the columns of lists and of exemplars. A loose bound would split
/// ordinary batches, and smaller blocks cost more disk and more merges.
fn list_bytes(kind: u32, point: &Point, bytes: &[u8]) -> usize {
    if point.has_exemplars || kind == metric::SUMMARY {
        return LIST_GROWTH * bytes.len();
    }
    let varints = point.positive.counts.len() + point.negative.counts.len();
    point.bounds.len() + point.bucket_counts.len() + LIST_GROWTH * varints
}

impl Key {
    fn new(name: u32, series: u64, point: &Point) -> Self {
        Self {
            name,
            hour: (point.time.min(MAX_TIME_NANOS) / NANOS_PER_HOUR) as u32,
            series,
            time: point.time,
            start: point.start,
            int: point.int,
            // To ClickHouse the two zeros are equal, and so are all NaNs.
            double: match f64::from_bits(point.double) {
                0.0 => 0,
                double if double.is_nan() => u64::MAX,
                _ => point.double,
            },
            count: point.count,
            twin: 0,
        }
    }
}
