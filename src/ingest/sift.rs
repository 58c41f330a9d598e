//! An entry without some of its items, in which the others keep their identities.

use super::entry::Entry;
use super::signal::Signal;
use crate::wire::{self, Item};

pub enum Sifted {
    Whole,
    Part(Entry),
    Nothing,
}

/// [`sift`] for one signal.
pub type Sieve = fn(&Entry, &mut dyn FnMut(&Item) -> bool) -> Sifted;

/// An entry that holds no request stays whole.
pub fn sift<S: Signal>(entry: &Entry, keeps: &mut dyn FnMut(&Item) -> bool) -> Sifted {
    let (request, identities) = match entry.request() {
        Ok(read) => read,
        Err(_) if S::REQUEST_KINDS.contains(&entry.kind) => (entry.body.clone(), <_>::default()),
        Err(_) => return Sifted::Whole,
    };
    // A point that came over OTLP sums up many traces, and so belongs to none.
    let has_traces = S::ITEMS_HAVE_TRACES || identities.of_item(0).is_some();
    let sifted = wire::sift::<S::Protocol>(&request, &mut |item| match has_traces {
        true => keeps(item),
        false => keeps(&item.without_trace()),
    });
    let Some(wire::Sifted {
        request: part,
        places,
    }) = sifted
    else {
        return Sifted::Whole;
    };
    if places.is_empty() {
        return Sifted::Nothing;
    }
    let micros = entry.received_micros;
    Sifted::Part(match identities.of_item(0) {
        Some(_) => Entry::identified(micros, &identities.hashes_at(&places), &part),
        None if S::ITEMS_ARE_KNOWN_BY_PLACE => {
            Entry::part_of(micros, (&request, &identities), &places, &part)
        }
        None => Entry {
            body: part.into(),
            ..entry.clone()
        },
    })
}
