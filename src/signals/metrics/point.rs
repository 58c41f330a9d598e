//! A data point of any kind, read from checked protobuf.

use crate::wire::metrics::{
    buckets, exponential_point, histogram_point, metric, number_point, summary_point,
};
use crate::wire::{Fields, Value, from_zigzag};

/// The bits of the column `present`, which tell an absent value from a zero.
pub const HAS_INT: u8 = 1;
pub const HAS_DOUBLE: u8 = 1 << 1;
pub const HAS_SUM: u8 = 1 << 2;
pub const HAS_MIN: u8 = 1 << 3;
pub const HAS_MAX: u8 = 1 << 4;
pub const HAS_POSITIVE: u8 = 1 << 5;
pub const HAS_NEGATIVE: u8 = 1 << 6;

/// Doubles are kept as their bits, and lists as they are packed.
#[derive(Default)]
pub struct Point<'a> {
    pub time: u64,
    pub start: u64,
    pub present: u8,
    pub int: i64,
    /// The value, or the sum of a histogram or a summary.
    pub double: u64,
    pub count: u64,
    pub min: u64,
    pub max: u64,
    pub flags: u32,
    pub bounds: &'a [u8],
    pub bucket_counts: &'a [u8],
    pub scale: i32,
    pub positive: Buckets<'a>,
    pub negative: Buckets<'a>,
    pub zero_count: u64,
    pub zero_threshold: u64,
    pub has_exemplars: bool,
}

#[derive(Default)]
pub struct Buckets<'a> {
    pub offset: i32,
    pub counts: &'a [u8],
}

/// `kind` is the number of the metric's field that holds the point, here and below.
pub fn attributes_field(kind: u32) -> u32 {
    match kind {
        metric::HISTOGRAM => histogram_point::ATTRIBUTES,
        metric::EXPONENTIAL_HISTOGRAM => exponential_point::ATTRIBUTES,
        metric::SUMMARY => summary_point::ATTRIBUTES,
        _ => number_point::ATTRIBUTES,
    }
}

/// A summary has no exemplars.
pub fn exemplars_field(kind: u32) -> Option<u32> {
    match kind {
        metric::HISTOGRAM => Some(histogram_point::EXEMPLARS),
        metric::EXPONENTIAL_HISTOGRAM => Some(exponential_point::EXEMPLARS),
        metric::SUMMARY => None,
        _ => Some(number_point::EXEMPLARS),
    }
}

impl<'a> Point<'a> {
    pub fn read(kind: u32, bytes: &'a [u8]) -> Self {
        let (mut point, exemplars) = (Self::default(), exemplars_field(kind));
        for (number, value) in Fields(bytes) {
            match (number, kind) {
                // Every kind has its times in the same fields.
                (number_point::START, _) => point.start = value.number(),
                (number_point::TIME, _) => point.time = value.number(),
                _ if Some(number) == exemplars => point.has_exemplars = true,
                (_, metric::HISTOGRAM) => point.of_histogram(number, value),
                (_, metric::EXPONENTIAL_HISTOGRAM) => point.of_exponential(number, value),
                (_, metric::SUMMARY) => point.of_summary(number, value),
                _ => point.of_number(number, value),
            }
        }
        if kind == metric::SUMMARY {
            point.present = HAS_SUM;
        }
        point
    }

    fn mark(&mut self, bit: u8, value: Value) -> u64 {
        self.present |= bit;
        value.number()
    }

    fn of_number(&mut self, number: u32, value: Value) {
        match number {
            number_point::INT => self.int = self.mark(HAS_INT, value).cast_signed(),
            number_point::DOUBLE => self.double = self.mark(HAS_DOUBLE, value),
            number_point::FLAGS => self.flags = value.number() as u32,
            _ => {}
        }
    }

    fn of_histogram(&mut self, number: u32, value: Value<'a>) {
        match number {
            histogram_point::COUNT => self.count = value.number(),
            histogram_point::SUM => self.double = self.mark(HAS_SUM, value),
            histogram_point::MIN => self.min = self.mark(HAS_MIN, value),
            histogram_point::MAX => self.max = self.mark(HAS_MAX, value),
            histogram_point::BUCKET_COUNTS => self.bucket_counts = value.bytes(),
            histogram_point::BOUNDS => self.bounds = value.bytes(),
            histogram_point::FLAGS => self.flags = value.number() as u32,
            _ => {}
        }
    }

    fn of_exponential(&mut self, number: u32, value: Value<'a>) {
        match number {
            exponential_point::COUNT => self.count = value.number(),
            exponential_point::SUM => self.double = self.mark(HAS_SUM, value),
            exponential_point::MIN => self.min = self.mark(HAS_MIN, value),
            exponential_point::MAX => self.max = self.mark(HAS_MAX, value),
            exponential_point::SCALE => self.scale = from_zigzag(value.number()),
            exponential_point::POSITIVE => self.positive = self.buckets(HAS_POSITIVE, value),
            exponential_point::NEGATIVE => self.negative = self.buckets(HAS_NEGATIVE, value),
            exponential_point::ZERO_COUNT => self.zero_count = value.number(),
            exponential_point::ZERO_THRESHOLD => self.zero_threshold = value.number(),
            exponential_point::FLAGS => self.flags = value.number() as u32,
            _ => {}
        }
    }

    fn of_summary(&mut self, number: u32, value: Value) {
        match number {
            summary_point::COUNT => self.count = value.number(),
            summary_point::SUM => self.double = value.number(),
            summary_point::FLAGS => self.flags = value.number() as u32,
            _ => {}
        }
    }

    fn buckets(&mut self, bit: u8, value: Value<'a>) -> Buckets<'a> {
        self.present |= bit;
        Buckets {
            offset: from_zigzag(Fields(value.bytes()).number(buckets::OFFSET)),
            counts: Fields(value.bytes()).get(buckets::COUNTS),
        }
    }
}
