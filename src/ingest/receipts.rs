//! Receipt times, which decide the winner among copies of one item.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::support::clock;

/// A hybrid logical clock: it follows the wall clock, but never repeats a time or goes back.
#[derive(Default)]
pub struct ReceiptClock {
    next_micros: AtomicU64,
}

impl ReceiptClock {
    pub fn next(&self) -> u64 {
        self.next_micros.fetch_max(clock::now_micros(), Relaxed);
        self.next_micros.fetch_add(1, Relaxed)
    }

    /// Makes every time from now on later than `micros`.
    pub fn advance_past(&self, micros: u64) {
        self.next_micros.fetch_max(micros + 1, Relaxed);
    }
}
