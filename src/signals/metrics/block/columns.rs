//! Writes sorted rows into the columns of `metric_rows`.

use bytes::BufMut;

use super::rows::{Head, MAX_TIME_NANOS, Row, Run};
use crate::clickhouse::native::{Block, Dictionary, put_string, put_written};
use crate::signals::attributes::documents;
use crate::signals::metrics::point::{Point, exemplars_field};
use crate::wire::metrics::{EXEMPLAR, exemplar, metric, number_point, quantile, summary_point};
use crate::wire::schema::Kind;
use crate::wire::{Fields, packed};

const KIND: &str = "Enum8('gauge' = 5, 'sum' = 7, 'histogram' = 9, \
    'exponential_histogram' = 10, 'summary' = 11)";

/// The columns of fixed width, in the order of [`Values::push`].
const FIXED: [(&str, &str); 20] = [
    ("series", "UInt64"),
    ("time", "DateTime64(9, 'UTC')"),
    ("excess_nanos", "UInt64"),
    ("start_nanos", "UInt64"),
    ("int_value", "Int64"),
    ("double_value", "Float64"),
    ("observations", "UInt64"),
    ("minimum", "Float64"),
    ("maximum", "Float64"),
    ("zero_count", "UInt64"),
    ("zero_threshold", "Float64"),
    ("twin", "UInt32"),
    ("flags", "UInt32"),
    ("temporality", "Int32"),
    ("scale", "Int32"),
    ("positive_offset", "Int32"),
    ("negative_offset", "Int32"),
    ("present", "UInt8"),
    ("kind", KIND),
    ("is_monotonic", "Bool"),
];

pub fn block(mut run: Run) -> Block {
    let mut values = Values::default();
    let mut names = Dictionary::default();
    let of_names = Vec::from_iter(run.heads.iter().map(|head| names.intern(&head.name)));
    for row in &run.rows {
        let head = &run.heads[row.head as usize];
        values.push(row, head);
        names.push_number(of_names[row.head as usize]);
        run.units.push_number(head.unit);
        run.descriptions.push_number(head.description);
        run.metadata.column.push_number(head.metadata);
        run.labels.column.push_number(row.labels);
    }
    let mut block = Block::new(run.rows.len());
    block.dictionary("name", names);
    if run.heads.iter().any(|head| head.identity.is_some()) {
        add_identified(&mut block, &run);
    }
    let heads = run.rows.iter().map(|row| &run.heads[row.head as usize]);
    let origins = heads.map(|head| (head.resource, head.scope));
    run.shared.add_to(&mut block, origins);
    block.dictionary("unit", run.units);
    block.dictionary("description", run.descriptions);
    block.dictionary("metadata", run.metadata.column);
    block.dictionary("labels", run.labels.column);
    values.add_to(&mut block);
    block
}

/// The columns that only points with an id fill. The trace is that of the point's exemplar.
fn add_identified(block: &mut Block, run: &Run) {
    let (mut receipts, mut trace_ids) = (Vec::new(), Vec::new());
    for row in &run.rows {
        let head = &run.heads[row.head as usize];
        receipts.put_u64_le(head.identity.map_or(0, |it| it.received_micros));
        let point = &head.points[row.place.start as usize..row.place.end as usize];
        let trace_id = match head.identity {
            Some(_) => Fields(Fields(point).get(number_point::EXEMPLARS)).get(exemplar::TRACE_ID),
            None => &[],
        };
        put_string(&mut trace_ids, hex::encode(trace_id).as_bytes());
    }
    block.plain("received_micros", "UInt64", receipts);
    block.plain("trace_id", "String", trace_ids);
}

#[derive(Default)]
struct Values {
    fixed: [Vec<u8>; FIXED.len()],
    received_day: Vec<u8>,
    bounds: Lists,
    bucket_counts: Lists,
    negative_counts: Lists,
    quantile_values: Lists,
    exemplars: Vec<u8>,
}

impl Values {
    fn push(&mut self, row: &Row, head: &Head) {
        let bytes = &head.points[row.place.start as usize..row.place.end as usize];
        let point = Point::read(head.kind, bytes);
        let wide = [
            row.key.series,
            point.time.min(MAX_TIME_NANOS),
            point.time.saturating_sub(MAX_TIME_NANOS),
            point.start,
            point.int.cast_unsigned(),
            point.double,
            point.count,
            point.min,
            point.max,
            point.zero_count,
            point.zero_threshold,
        ];
        let narrow = [
            row.key.twin,
            point.flags,
            head.temporality.cast_unsigned(),
            point.scale.cast_unsigned(),
            point.positive.offset.cast_unsigned(),
            point.negative.offset.cast_unsigned(),
        ];
        let small = [point.present, head.kind as u8, head.is_monotonic.into()];
        let mut columns = self.fixed.iter_mut();
        for (number, column) in wide.into_iter().zip(&mut columns) {
            column.extend_from_slice(&number.to_le_bytes());
        }
        for (number, column) in narrow.into_iter().zip(&mut columns) {
            column.extend_from_slice(&number.to_le_bytes());
        }
        for (number, column) in small.into_iter().zip(columns) {
            column.push(number);
        }
        self.received_day.put_u16_le(head.received_day);
        self.push_lists(head.kind, &point, bytes);

        put_written(&mut self.exemplars, |out| {
            if let Some(number) = exemplars_field(head.kind).filter(|_| point.has_exemplars) {
                documents::write_all(out, &EXEMPLAR, Fields(bytes).each(number));
            }
        });
    }

    fn push_lists(&mut self, kind: u32, point: &Point, bytes: &[u8]) {
        // Protobuf packs 64-bit numbers just as ClickHouse does.
        self.bounds.items.extend_from_slice(point.bounds);
        (self.bucket_counts.items).extend_from_slice(point.bucket_counts);
        self.bucket_counts.add_varints(point.positive.counts);
        self.negative_counts.add_varints(point.negative.counts);
        if kind == metric::SUMMARY {
            for pair in Fields(bytes).each(summary_point::QUANTILES) {
                let bits = |number| Fields(pair).number(number);
                self.bounds.items.put_u64_le(bits(quantile::QUANTILE));
                self.quantile_values.items.put_u64_le(bits(quantile::VALUE));
            }
        }
        self.bounds.end_row();
        self.bucket_counts.end_row();
        self.negative_counts.end_row();
        self.quantile_values.end_row();
    }

    fn add_to(self, block: &mut Block) {
        for ((name, data_type), column) in FIXED.into_iter().zip(self.fixed) {
            block.plain(name, data_type, column);
        }
        block.plain("received_day", "Date", self.received_day);
        block.plain("exemplars", "String", self.exemplars);
        for (name, data_type, lists) in [
            ("bounds", "Array(Float64)", self.bounds),
            ("bucket_counts", "Array(UInt64)", self.bucket_counts),
            ("negative_counts", "Array(UInt64)", self.negative_counts),
            ("quantile_values", "Array(Float64)", self.quantile_values),
        ] {
            block.array(name, data_type, lists.ends, lists.items);
        }
    }
}

/// A column of arrays of 64-bit numbers.
#[derive(Default)]
struct Lists {
    ends: Vec<u8>,
    items: Vec<u8>,
}

impl Lists {
    fn add_varints(&mut self, list: &[u8]) {
        for count in packed::numbers(Kind::Uint64, list) {
            self.items.put_u64_le(count.number());
        }
    }

    fn end_row(&mut self) {
        self.ends.put_u64_le(self.items.len() as u64 / 8);
    }
}
