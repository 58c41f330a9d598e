//! A request whose items have ids, so that one which is sent again is known in any company.
//!
//! Its entry's body is the number of items, a hash of each one's id, and then the request. This is
//! stored data. The hashes are beside the request because masking may change anything within it.

use anyhow::{Context, bail};
use bytes::{Buf, BufMut, Bytes};
use twox_hash::XxHash3_64;

use super::entry::Entry;

const KIND: u8 = 16;

/// Of the items of one entry. A plain OTLP request has none.
#[derive(Clone, Default)]
pub struct Identities {
    hashes: Bytes,
    first_micros: u64,
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub hash: u64,
    /// Each item has a microsecond of its own, which keeps their order.
    pub received_micros: u64,
}

impl Identities {
    pub fn of_item(&self, index: usize) -> Option<Identity> {
        Some(Identity {
            hash: self.hashes.get(8 * index..)?.try_get_u64_le().ok()?,
            received_micros: self.first_micros + index as u64,
        })
    }
}

impl Entry {
    pub(super) fn identified(received_micros: u64, ids: &[String], request: &[u8]) -> Self {
        let mut body = Vec::with_capacity(4 + 8 * ids.len() + request.len());
        body.put_u32_le(ids.len() as u32);
        for id in ids {
            body.put_u64_le(XxHash3_64::oneshot(id.as_bytes()));
        }
        body.extend_from_slice(request);
        Self {
            kind: KIND,
            received_micros,
            body: body.into(),
        }
    }

    /// The export request of an entry that is identified, or plain OTLP.
    pub fn request(&self) -> anyhow::Result<(Bytes, Identities)> {
        let mut body = self.body.clone();
        match self.kind {
            Self::OTLP => return Ok((body, Identities::default())),
            KIND => {}
            kind => bail!("its kind, {kind}, is unknown to this version of spanhouse"),
        }
        let bytes = body.try_get_u32_le().ok().map(|count| 8 * count as usize);
        let bytes = bytes.filter(|bytes| *bytes <= body.len());
        let identities = Identities {
            hashes: body.split_to(bytes.context("it is too short")?),
            first_micros: self.received_micros,
        };
        Ok((body, identities))
    }
}
