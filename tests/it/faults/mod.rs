//! Whatever goes wrong, spans and state alike: each test ends by counting every acknowledged write.

mod busy_reads;
mod clickhouse;
pub mod clock;
pub mod disk;
mod kills;
pub mod load;
mod overload;
pub mod proxy;

use crate::harness::Setup;

/// Small batches, so that a fault falls on every stage of one.
pub fn hurried(setup: Setup) -> Setup {
    setup
        .set("batch_size", "100 KiB")
        .set("batch_interval", "100ms")
}
