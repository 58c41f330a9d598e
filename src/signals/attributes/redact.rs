//! Takes secrets out of requests before the journal has them: our own tokens wherever they turn up,
//! and the attributes that the settings name.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;
use memchr::memmem::Finder;
use parking_lot::RwLock;

use super::key_pattern::KeyPattern;
use crate::config::settings::Settings;
use crate::ingest::{GrowthLimit, Outgrown};
use crate::support::work::sized_work;
use crate::wire::schema::{KEY_VALUE, Kind, Message, any_value, key_value};
use crate::wire::{Fields, Value, close_field, open_field, put_field};

pub const MASKED: &str = "[masked]";

pub struct Redactor(RwLock<Arc<Rules>>);

impl Redactor {
    pub fn new(settings: &Settings) -> Self {
        Self(RwLock::new(Arc::new(Rules::new(settings))))
    }

    pub fn reconfigure(&self, settings: &Settings) {
        *self.0.write() = Arc::new(Rules::new(settings));
    }

    /// Takes the bytes of a checked request, and gives bytes that would pass the check too. It goes
    /// field by field, so ids and framing stay whole whatever a token looks like.
    pub fn apply(
        &self,
        table: &Message,
        request: &Bytes,
        limit: GrowthLimit,
    ) -> Result<Bytes, Outgrown> {
        let rules = self.0.read().clone();
        if !rules.may_concern(request) {
            return Ok(request.clone());
        }
        sized_work(request.len(), || {
            let mut out = Vec::with_capacity(request.len());
            rules.message(&mut out, table, request, limit)?;
            Ok(out.into())
        })
    }
}

struct Rules {
    /// The longest first, since one token may contain another.
    tokens: Vec<Finder<'static>>,
    drop: Vec<KeyPattern>,
    mask: Vec<KeyPattern>,
}

impl Rules {
    fn new(settings: &Settings) -> Self {
        let mut tokens = Vec::from_iter(&settings.secrets);
        tokens.sort_by_key(|token| Reverse(token.len()));
        let finder = |token| Finder::new(token).into_owned();
        let patterns = |keys: &[String]| keys.iter().map(|key| KeyPattern::new(key)).collect();
        Self {
            tokens: tokens.into_iter().map(finder).collect(),
            drop: patterns(&settings.drop_attributes),
            mask: patterns(&settings.mask_attributes),
        }
    }

    fn may_concern(&self, bytes: &[u8]) -> bool {
        let keys = self.drop.iter().chain(&self.mask).map(KeyPattern::clue);
        let mut needles = self.tokens.iter().chain(keys);
        needles.any(|needle| needle.find(bytes).is_some())
    }

    fn message(
        &self,
        out: &mut Vec<u8>,
        table: &Message,
        bytes: &[u8],
        limit: GrowthLimit,
    ) -> Result<(), Outgrown> {
        for (number, value) in Fields(bytes) {
            match table.field(number).map(|field| field.kind) {
                // These fields never reach ClickHouse, but are dropped here because the journal
                // would keep them.
                None | Some(Kind::Retired) => {}
                Some(Kind::Text | Kind::Bytes) => self.text(out, number, value.bytes()),
                Some(Kind::Message(inner)) if self.may_concern(value.bytes()) => {
                    self.inner(out, number, inner, value.bytes(), limit)?;
                }
                Some(_) => put_field(out, number, value),
            }
            // A mask is longer than an empty value.
            limit.admit(out.len())?;
        }
        Ok(())
    }

    fn inner(
        &self,
        out: &mut Vec<u8>,
        number: u32,
        table: &Message,
        bytes: &[u8],
        limit: GrowthLimit,
    ) -> Result<(), Outgrown> {
        let key = table
            .is(&KEY_VALUE)
            .then(|| Fields(bytes).get(key_value::KEY));
        let named_in = |list: &[KeyPattern]| key.filter(|key| list.iter().any(|p| p.fits(key)));
        if named_in(&self.drop).is_some() {
            return Ok(());
        }
        let start = open_field(out, number);
        if let Some(key) = named_in(&self.mask) {
            self.text(out, key_value::KEY, key);
            let value = open_field(out, key_value::VALUE);
            put_field(out, any_value::STRING, Value::Delimited(MASKED.as_bytes()));
            close_field(out, value);
        } else {
            self.message(out, table, bytes, limit)?;
        }
        close_field(out, start);
        Ok(())
    }

    fn text(&self, out: &mut Vec<u8>, number: u32, text: &[u8]) {
        let mut text = Cow::Borrowed(text);
        for token in &self.tokens {
            let (mut masked, mut done) = (Vec::new(), 0);
            for at in token.find_iter(&text) {
                masked.extend_from_slice(&text[done..at]);
                masked.extend_from_slice(MASKED.as_bytes());
                done = at + token.needle().len();
            }
            if done > 0 {
                masked.extend_from_slice(&text[done..]);
                text = masked.into();
            }
        }
        put_field(out, number, Value::Delimited(&text));
    }
}
