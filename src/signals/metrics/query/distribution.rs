//! Buckets of either kind of histogram, which may overlap, and the quantiles of their values.

use foldhash::HashMap;

use super::reading::Reading;

/// How many values lie in each bucket, by the bits of its two ends. Equal ends are a single value.
#[derive(Default)]
pub struct Distribution(HashMap<[u64; 2], i128>);

impl Distribution {
    fn add(&mut self, low: f64, high: f64, count: i128) {
        if count != 0 && low.is_finite() && high.is_finite() && low <= high {
            *self.0.entry([low, high].map(f64::to_bits)).or_default() += count;
        }
    }

    /// As in Prometheus, the first bucket starts at zero, and the last is taken to be its start.
    pub fn add_explicit(&mut self, point: &Reading, sign: i128) {
        if point.bucket_counts.len() != point.bounds.len() + 1 {
            return;
        }
        let Some(first) = point.bounds.first() else {
            return;
        };
        let mut low = first.min(0.0);
        for (at, count) in point.bucket_counts.iter().enumerate() {
            let high = point.bounds.get(at).filter(|high| high.is_finite());
            let high = high.copied().unwrap_or(low);
            self.add(low, high, sign * i128::from(*count));
            low = high;
        }
    }

    /// Merges the point's buckets into those of `scale`, which must not be above its own.
    pub fn add_exponential(&mut self, point: &Reading, scale: i32, sign: i128) {
        let shift = point.scale.abs_diff(scale).min(63);
        let width = (-f64::from(scale)).exp2();
        let ends = |offset: i32, at: usize| {
            let index = (i64::from(offset) + at as i64) >> shift;
            [index, index + 1].map(|it| (it as f64 * width).exp2().min(f64::MAX))
        };
        for (at, count) in point.bucket_counts.iter().enumerate() {
            let [low, high] = ends(point.positive_offset, at);
            self.add(low, high, sign * i128::from(*count));
        }
        for (at, count) in point.negative_counts.iter().enumerate() {
            let [low, high] = ends(point.negative_offset, at);
            self.add(-high, -low, sign * i128::from(*count));
        }
        self.add(0.0, 0.0, sign * i128::from(point.zero_count));
    }

    /// After a subtraction: whether a bucket has lost values.
    pub fn has_shrunk(&self) -> bool {
        self.0.values().any(|count| *count < 0)
    }

    pub fn merge(&mut self, other: Self) {
        for (ends, count) in other.0.into_iter().filter(|(_, count)| *count > 0) {
            *self.0.entry(ends).or_default() += count;
        }
    }

    /// Takes the values to be spread evenly within each bucket.
    pub fn quantiles<const N: usize>(&self, levels: [f64; N]) -> [Option<f64>; N] {
        let bucket = |(ends, count): (&[u64; 2], &i128)| (ends.map(f64::from_bits), *count as f64);
        let mut buckets = Vec::from_iter(self.0.iter().map(bucket));
        // Sums of doubles depend on their order.
        buckets.sort_by(|(a, _), (b, _)| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        let mut edges = Vec::from_iter(buckets.iter().flat_map(|(ends, _)| *ends));
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let up_to = |edge: f64, inclusive: bool| -> f64 {
            let share = |[low, high]: [f64; 2]| match low < high {
                true => ((edge - low) / (high - low)).clamp(0.0, 1.0),
                false => f64::from(low < edge || inclusive && low == edge),
            };
            buckets
                .iter()
                .map(|(ends, count)| share(*ends) * count)
                .sum()
        };
        levels.map(|level| {
            let rank = level * up_to(*edges.last()?, true);
            let at = edges.partition_point(|edge| up_to(*edge, true) < rank);
            let (low, high) = (edges[at.saturating_sub(1)], *edges.get(at)?);
            let (before, after) = (up_to(low, true), up_to(high, false));
            Some(match rank < after {
                true => low + (high - low) * (rank - before) / (after - before),
                false => high,
            })
        })
    }
}
