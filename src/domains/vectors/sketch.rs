//! Vectors rounded to a byte a number, in one block of memory. Scanning these is several times as
//! fast as scanning the floats, and bounds each dot product, so only the few vectors that might be
//! among the best need an exact score.

/// Codes are padded to a multiple of this, in which form the compiler uses SIMD well.
const LANES: usize = 32;
const STORED_LEVELS: f64 = 127.0;
/// With 8,192 dimensions, the sum of products just fits an `i32`.
const QUERY_LEVELS: f64 = 2047.0;

/// How a vector relates to its codes.
#[derive(Clone, Copy)]
pub struct Rounding {
    pub norm: f64,
    /// What a code of 1 stands for.
    step: f64,
    /// The distance between the vector and what its codes stand for.
    error: f64,
}

/// Calls `put` with the position and the code of each number.
fn round(numbers: &[f32], levels: f64, mut put: impl FnMut(usize, i16)) -> Rounding {
    let largest = numbers
        .iter()
        .fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs()));
    let (step, per_step) = (f64::from(largest) / levels, levels / f64::from(largest));
    let (mut squares, mut errors) = (0.0, 0.0);
    for (at, &number) in numbers.iter().enumerate() {
        let number = f64::from(number);
        let code = (number * per_step + 0.5f64.copysign(number)) as i16;
        let error = number - f64::from(code) * step;
        (squares, errors) = (squares + number * number, errors + error * error);
        put(at, code);
    }
    let norm = squares.sqrt();
    // The margin covers the rounding of this arithmetic itself.
    let error = errors.sqrt() + norm * 1e-9;
    Rounding { norm, step, error }
}

pub struct Sketches {
    width: usize,
    codes: Vec<i8>,
    roundings: Vec<Rounding>,
}

impl Sketches {
    pub fn with_capacity(dimension: usize, count: usize) -> Self {
        let width = dimension.next_multiple_of(LANES);
        Self {
            width,
            codes: Vec::with_capacity(width * count),
            roundings: Vec::with_capacity(count),
        }
    }

    pub fn push(&mut self, numbers: &[f32]) {
        let start = self.codes.len();
        self.codes.resize(start + self.width, 0);
        let codes = &mut self.codes[start..];
        let rounding = round(numbers, STORED_LEVELS, |at, code| codes[at] = code as i8);
        self.roundings.push(rounding);
    }

    /// The last one takes its place.
    pub fn swap_remove(&mut self, position: usize) {
        let last = self.codes.len() - self.width;
        self.codes.copy_within(last.., position * self.width);
        self.codes.truncate(last);
        self.roundings.swap_remove(position);
    }

    /// For each vector in turn, the most that its dot product with `query` can be, and its norm.
    pub fn bounds(&self, query: &[f32]) -> impl Iterator<Item = (f64, f64)> {
        let mut query_codes = vec![0; self.width];
        let query = round(query, QUERY_LEVELS, |at, code| query_codes[at] = code);
        let sketches = self.codes.chunks_exact(self.width).zip(&self.roundings);
        sketches.map(move |(codes, own)| {
            let rounded = f64::from(dot(codes, &query_codes)) * own.step * query.step;
            // By the Cauchy-Schwarz inequality, once for each side's error.
            let error = query.norm * own.error + query.error * (own.norm + own.error);
            (rounded + error, own.norm)
        })
    }
}

/// Inlined, it may lose its SIMD.
#[inline(never)]
fn dot(stored: &[i8], query: &[i16]) -> i32 {
    let (stored, query) = (stored.as_chunks::<LANES>().0, query.as_chunks::<LANES>().0);
    let mut total = 0;
    for (stored, query) in stored.iter().zip(query) {
        let mut sum = 0;
        for lane in 0..LANES {
            sum += i32::from(stored[lane]) * i32::from(query[lane]);
        }
        total += sum;
    }
    total
}
