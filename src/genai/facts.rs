//! Looks a span's attributes up in the tables of aliases, and answers what they tell.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::aliases::{ALIASES, Fact, On, PLACEHOLDERS, PLAIN_ALIASES};
use super::json_member;

/// One name of the tables.
struct Place {
    fact: Fact,
    rank: usize,
    pointer: Option<&'static str>,
    /// The name counts on a span that is one of these, or on any if there are none.
    on: &'static [On],
}

/// An attribute key that may tell something.
#[derive(Clone, Copy)]
pub struct Alias(&'static [Place]);

impl Alias {
    pub fn of(key: &[u8]) -> Option<Self> {
        static BY_KEY: LazyLock<foldhash::HashMap<&[u8], Vec<Place>>> = LazyLock::new(index);
        BY_KEY.get(key).map(|places| Self(places))
    }
}

fn index() -> foldhash::HashMap<&'static [u8], Vec<Place>> {
    let everywhere = ALIASES.iter().map(|(fact, names)| (*fact, &[][..], *names));
    let mut by_key = foldhash::HashMap::<_, Vec<_>>::default();
    let mut rank = 0;
    for (fact, on, names) in everywhere.chain(PLAIN_ALIASES.iter().copied()) {
        for name in names {
            let (key, pointer) = match name.split_once('#') {
                Some((key, pointer)) => (key, Some(pointer)),
                None => (*name, None),
            };
            let place = Place {
                fact,
                rank,
                pointer,
                on,
            };
            by_key.entry(key.as_bytes()).or_default().push(place);
            rank += 1;
        }
    }
    by_key
}

/// What one span says. A value is read only once it is asked for, since some are whole replies.
pub struct Facts<'a> {
    pub span_name: &'a [u8],
    scope_name: &'a [u8],
    /// Best first.
    found: Vec<(&'static Place, &'a [u8])>,
    /// A bit for each fact in `found`, and for each that is there under one of the `ALIASES`.
    told: u64,
    certain: u64,
}

impl<'a> Facts<'a> {
    /// `None` if the attributes tell nothing.
    pub fn gather<'value: 'a>(
        span_name: &'a [u8],
        scope_name: &'a [u8],
        attributes: impl Iterator<Item = (Alias, &'value [u8])>,
    ) -> Option<Self> {
        let mut facts = Self {
            span_name,
            scope_name,
            found: Vec::new(),
            told: 0,
            certain: 0,
        };
        let mut found = Vec::new();
        for (Alias(places), text) in attributes.filter(|(_, text)| !text.is_empty()) {
            for place in places {
                found.push((place, text));
                if place.on.is_empty() {
                    facts.certain |= bit(place.fact);
                }
            }
        }
        found.retain(|(place, _)| place.on.is_empty() || place.on.iter().any(|on| facts.is(*on)));
        found.sort_unstable_by_key(|(place, _)| place.rank);
        facts.told = found
            .iter()
            .fold(0, |told, (place, _)| told | bit(place.fact));
        facts.found = found;
        (facts.told != 0).then_some(facts)
    }

    pub fn is(&self, on: On) -> bool {
        match on {
            On::Any => true,
            On::Having(fact) => self.certain & bit(fact) != 0,
            On::From(start) => {
                let names = [self.span_name, self.scope_name];
                names.iter().any(|name| name.starts_with(start.as_bytes()))
            }
        }
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.told & bit(fact) != 0
    }

    /// Every value for the fact, best first.
    pub fn texts(&self, fact: Fact) -> impl Iterator<Item = Cow<'a, str>> {
        let found = if self.has(fact) { &self.found[..] } else { &[] };
        let of_fact = found.iter().filter(move |(place, _)| place.fact == fact);
        let texts = of_fact.filter_map(|(place, text)| read(place, text));
        texts.filter(move |text| self.is_meaningful(fact, text))
    }

    pub fn text(&self, fact: Fact) -> Option<Cow<'a, str>> {
        self.texts(fact).next()
    }

    pub fn is_meaningful(&self, fact: Fact, text: &str) -> bool {
        let matches = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => text.starts_with(start),
            None => text == *pattern,
        };
        let is_placeholder = |(of, on, patterns): &(Fact, On, &[&str])| {
            *of == fact && self.is(*on) && patterns.iter().any(matches)
        };
        !text.is_empty() && !PLACEHOLDERS.iter().any(is_placeholder)
    }
}

fn bit(fact: Fact) -> u64 {
    1 << fact as u8
}

fn read<'a>(place: &Place, text: &'a [u8]) -> Option<Cow<'a, str>> {
    let text = simdutf8::basic::from_utf8(text).ok()?;
    match place.pointer {
        Some(pointer) => json_member::text(json_member::at(text, pointer)?),
        None => Some(text.into()),
    }
}
