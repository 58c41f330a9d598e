//! The limit on the bytes that one signal of a project takes in a second.

use std::time::Instant;

use parking_lot::Mutex;

/// A token bucket that holds one second's worth. A request of any size passes while there is no
/// debt, so that none is too large to ever get in.
pub struct Rate(Mutex<Bucket>);

struct Bucket {
    /// Zero for no limit.
    per_second: f64,
    level: f64,
    filled: Instant,
}

impl Bucket {
    fn full(per_second: u64) -> Self {
        Self {
            per_second: per_second as f64,
            level: per_second as f64,
            filled: Instant::now(),
        }
    }

    fn fill(&mut self) -> &mut f64 {
        let since = std::mem::replace(&mut self.filled, Instant::now());
        let earned = (self.filled - since).as_secs_f64() * self.per_second;
        self.level = (self.level + earned).min(self.per_second);
        &mut self.level
    }
}

impl Rate {
    pub fn new(per_second: u64) -> Self {
        Self(Mutex::new(Bucket::full(per_second)))
    }

    pub fn set(&self, per_second: u64) {
        let mut bucket = self.0.lock();
        if bucket.per_second != per_second as f64 {
            *bucket = Bucket::full(per_second);
        }
    }

    pub fn is_exceeded(&self) -> bool {
        let mut bucket = self.0.lock();
        bucket.per_second > 0.0 && *bucket.fill() < 0.0
    }

    pub fn spend(&self, bytes: usize) {
        let mut bucket = self.0.lock();
        if bucket.per_second > 0.0 {
            *bucket.fill() -= bytes as f64;
        }
    }
}
