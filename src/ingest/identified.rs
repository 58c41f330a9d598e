//! A request whose items have ids, so that one which is sent again is known in any company.
//!
//! Its entry's body is the number of items, a hash of each one's id, and then the request. This is
//! stored data. The hashes are beside the request because masking may change anything within it.
//!
//! Items without ids may be known by their request's hash and their places in it. When some are
//! taken out, the entry's body is that hash, the number of those left, their places, and the request.

use anyhow::{Context, bail};
use bytes::{Buf, BufMut, Bytes};
use twox_hash::XxHash3_64;

use super::entry::Entry;

const KIND: u8 = 16;
const PART: u8 = 17;

/// Of the items of one entry. A plain OTLP request has none.
#[derive(Clone, Default)]
pub struct Identities {
    hashes: Bytes,
    first_micros: u64,
    /// For a part of a request: the hash of the whole, and the places that the items had in it.
    whole: Option<(u64, Bytes)>,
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

    /// The hash is stored data: with another, a replay after an upgrade would show twice.
    pub fn hash_of(&self, request: &[u8]) -> u64 {
        match self.whole {
            Some((hash, _)) => hash,
            None => XxHash3_64::oneshot(request),
        }
    }

    /// The place that an item had in the request as it was sent.
    #[inline]
    pub fn place_of(&self, index: u32) -> u32 {
        let read =
            |(_, places): &(u64, Bytes)| places.get(4 * index as usize..)?.try_get_u32_le().ok();
        self.whole.as_ref().and_then(read).unwrap_or(index)
    }

    pub(super) fn hashes_of(ids: &[String]) -> Vec<u64> {
        ids.iter()
            .map(|id| XxHash3_64::oneshot(id.as_bytes()))
            .collect()
    }

    pub(super) fn hashes_at(&self, indexes: &[u32]) -> Vec<u64> {
        let items = indexes.iter().filter_map(|at| self.of_item(*at as usize));
        items.map(|item| item.hash).collect()
    }
}

/// Splits off a count and that many values of `size` bytes.
fn take_list(body: &mut Bytes, size: usize) -> anyhow::Result<Bytes> {
    let bytes = body
        .try_get_u32_le()
        .ok()
        .map(|count| size * count as usize);
    let bytes = bytes.filter(|bytes| *bytes <= body.len());
    Ok(body.split_to(bytes.context("it is too short")?))
}

impl Entry {
    /// `part` has the items at `indexes` of a request, which may itself be a part.
    pub(super) fn part_of(
        received_micros: u64,
        (request, identities): (&[u8], &Identities),
        indexes: &[u32],
        part: &[u8],
    ) -> Self {
        let mut body = Vec::with_capacity(12 + 4 * indexes.len() + part.len());
        body.put_u64_le(identities.hash_of(request));
        body.put_u32_le(indexes.len() as u32);
        for index in indexes {
            body.put_u32_le(identities.place_of(*index));
        }
        body.extend_from_slice(part);
        Self {
            kind: PART,
            received_micros,
            body: body.into(),
        }
    }

    pub(super) fn identified(received_micros: u64, hashes: &[u64], request: &[u8]) -> Self {
        let mut body = Vec::with_capacity(4 + 8 * hashes.len() + request.len());
        body.put_u32_le(hashes.len() as u32);
        for hash in hashes {
            body.put_u64_le(*hash);
        }
        body.extend_from_slice(request);
        Self {
            kind: KIND,
            received_micros,
            body: body.into(),
        }
    }

    pub(super) fn is_identified(&self) -> bool {
        self.kind == KIND
    }

    /// The export request of an entry that is identified, a part, or plain OTLP.
    pub fn request(&self) -> anyhow::Result<(Bytes, Identities)> {
        let (mut body, mut identities) = (self.body.clone(), Identities::default());
        match self.kind {
            Self::OTLP => {}
            KIND => {
                identities.hashes = take_list(&mut body, 8)?;
                identities.first_micros = self.received_micros;
            }
            PART => identities.whole = Some((body.try_get_u64_le()?, take_list(&mut body, 4)?)),
            kind => bail!("its kind, {kind}, is unknown to this version of spanhouse"),
        }
        Ok((body, identities))
    }
}
