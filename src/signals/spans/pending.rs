//! Which journal record a lookup must wait for.
//!
//! Most lookups are of traces that were stored long ago. They should neither wait for the current
//! batch nor cut it short, and they should work while ClickHouse is catching up.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::TraceId;
use crate::journal::Seq;

/// 2 MiB. Traces that share a slot only wait for each other.
const SLOT_BITS: u32 = 18;

pub struct PendingTraces {
    slots: Box<[AtomicU64]>,
    /// For records whose traces are not known, such as those from before the start.
    any_trace: AtomicU64,
}

impl PendingTraces {
    pub fn new(recovered: Seq) -> Self {
        Self {
            slots: (0..1 << SLOT_BITS).map(|_| AtomicU64::new(0)).collect(),
            any_trace: AtomicU64::new(recovered),
        }
    }

    fn slot(&self, trace_id: &[u8; 16]) -> &AtomicU64 {
        let id = u128::from_le_bytes(*trace_id);
        let mixed = ((id >> 64) as u64 ^ id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.slots[(mixed >> (64 - SLOT_BITS)) as usize]
    }

    pub fn note(&self, trace_ids: &[[u8; 16]], seq: Seq) {
        for trace_id in trace_ids {
            self.slot(trace_id).fetch_max(seq, SeqCst);
        }
    }

    pub fn note_any(&self, seq: Seq) {
        self.any_trace.fetch_max(seq, SeqCst);
    }

    /// No acknowledged record after this one concerns the trace.
    pub fn last_write(&self, trace_id: TraceId) -> Seq {
        let own = self.slot(&trace_id.0).load(SeqCst);
        own.max(self.any_trace.load(SeqCst))
    }
}
