//! What the sender of an accepted request should be told.

use super::fields::Fields;
use super::protocol::Protocol;

const MAX_REASONS: usize = 5;

#[derive(Default)]
pub struct Findings {
    pub rejected_items: u64,
    /// Why the first few were rejected.
    reasons: Vec<String>,
    pub replaced_texts: u64,
    pub(super) profiling_indexes: u64,
}

impl Findings {
    /// `place` counts the request's items from 1, and is given if it is still known.
    #[cold]
    pub fn reject<P: Protocol>(&mut self, item: &[u8], place: Option<u64>, why: &str) {
        self.rejected_items += 1;
        if self.reasons.len() < MAX_REASONS {
            let name = Fields(item).get(P::ITEM_NAME);
            let name = String::from_utf8_lossy(&name[..name.len().min(80)]);
            let place = place.map(|place| format!(" {place}")).unwrap_or_default();
            self.reasons
                .push(format!("{}{place} ({name:?}) {why}", P::NOUN));
        }
    }

    /// Empty if there is nothing to say.
    pub fn message<P: Protocol>(&self) -> String {
        let mut parts = Vec::new();
        if self.rejected_items > 0 {
            let (count, reasons) = (self.rejected_items, self.reasons.join("; "));
            parts.push(format!("Rejected {count} {}(s): {reasons}.", P::NOUN));
        }
        if self.replaced_texts > 0 {
            let count = self.replaced_texts;
            parts.push(format!(
                "Stored {count} text(s) with U+FFFD in place of invalid UTF-8."
            ));
        }
        if self.profiling_indexes > 0 {
            let count = self.profiling_indexes;
            parts.push(format!(
                "Ignored {count} *_strindex field(s), which are for profiles."
            ));
        }
        parts.join(" ")
    }
}
