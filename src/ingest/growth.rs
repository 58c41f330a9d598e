//! How far a request may grow when it is repaired or masked, and one item when it is encoded.

use bytesize::ByteSize;

use crate::config::settings::Settings;

/// So that a small `max_request_size` still admits ordinary items.
const MIN_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct GrowthLimit(usize);

#[derive(Debug, thiserror::Error)]
#[error(
    "the request is larger than {0} once its text is repaired and masked; \
     max_request_size sets that limit"
)]
pub struct Outgrown(ByteSize);

impl GrowthLimit {
    pub fn new(settings: &Settings) -> Self {
        Self(MIN_BYTES.max(settings.max_request_size.as_u64() as usize / 2 * 3))
    }

    pub fn bytes(self) -> usize {
        self.0
    }

    pub fn admit(self, request_len: usize) -> Result<(), Outgrown> {
        match request_len <= self.0 {
            true => Ok(()),
            false => Err(Outgrown(ByteSize::b(self.0 as u64))),
        }
    }
}
