//! Receipt times for readers that poll: those must know when no earlier time can still turn up.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::receipts::ReceiptClock;

#[derive(Default)]
pub struct Arrivals {
    clock: ReceiptClock,
    /// The times of the requests that are on their way to the journal.
    under_way: Mutex<BTreeSet<u64>>,
    ended: Notify,
}

/// A request is under way until this is dropped.
pub struct Arrival<'a> {
    pub micros: u64,
    of: &'a Arrivals,
}

impl Arrivals {
    /// Reserves `count` microseconds in a row.
    pub fn begin(&self, count: usize) -> Arrival<'_> {
        let mut under_way = self.under_way.lock();
        let micros = self.clock.next();
        self.clock.advance_past(micros + count as u64 - 1);
        under_way.insert(micros);
        Arrival { micros, of: self }
    }

    /// Makes every time from now on later than `micros`.
    pub fn advance_past(&self, micros: u64) {
        self.clock.advance_past(micros);
    }

    /// The present time, once every request that was received before it is in the journal.
    pub async fn settled(&self) -> u64 {
        let now = self.begin(1).micros;
        loop {
            let ended = self.ended.notified();
            let earliest = self.under_way.lock().first().copied();
            if earliest.is_none_or(|earliest| earliest > now) {
                return now;
            }
            ended.await;
        }
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        self.of.under_way.lock().remove(&self.micros);
        self.of.ended.notify_waiters();
    }
}
