//! Model, tokens, conversation and the like, derived from a span's attributes as it is stored.

use std::sync::LazyLock;

use super::aliases::{self, ALIASES, FACT_COUNT, Fact};
use super::json_member;

/// Lists read these columns, so a prompt sent under such a name must not end up in one.
pub const MAX_NAME_BYTES: usize = 512;

#[derive(Default, Debug, PartialEq)]
pub struct GenAi {
    pub operation: String,
    pub provider: String,
    pub model: String,
    pub agent: String,
    pub tool: String,
    pub thread_id: String,
    pub user_id: String,
    pub usage: Option<Usage>,
    /// The provider's id for the reply.
    pub response_id: String,
    /// In US dollars, as the sender reckons it. Finite, and not negative.
    pub reported_cost: Option<f64>,
    /// The attributes mark an error, whatever the span's status is.
    pub failed: bool,
    pub failure_message: String,
}

/// Input includes the cache's reads and writes, and output includes reasoning.
#[derive(Default, Debug, PartialEq, Clone, Copy)]
pub struct Usage {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub reasoning: u32,
}

/// An attribute key that tells something.
#[derive(Clone, Copy)]
pub struct Alias {
    fact: Fact,
    rank: u8,
}

impl Alias {
    pub fn of(key: &[u8]) -> Option<Self> {
        static BY_KEY: LazyLock<foldhash::HashMap<&[u8], Alias>> = LazyLock::new(|| {
            let mut by_key = foldhash::HashMap::default();
            for (fact, names) in ALIASES {
                for (rank, name) in (0..).zip(*names) {
                    by_key.insert(name.as_bytes(), Alias { fact: *fact, rank });
                }
            }
            by_key
        });
        BY_KEY.get(key).copied()
    }
}

impl GenAi {
    /// From all of a span's attributes, each a key and its stored text.
    pub fn of_stored<'a>(
        span_name: &str,
        scope_name: &str,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let alias =
            |(key, text): (&str, &'a str)| Some((Alias::of(key.as_bytes())?, text.as_bytes()));
        Self::derive(
            span_name.as_bytes(),
            scope_name.as_bytes(),
            attributes.filter_map(alias),
        )
    }

    /// `found` holds the span's attributes that have an alias, with each value's stored text.
    pub fn derive<'a>(
        span_name: &[u8],
        _scope_name: &[u8],
        found: impl Iterator<Item = (Alias, &'a [u8])>,
    ) -> Self {
        let facts = Facts::gather(found);
        let operation = facts
            .name(Fact::Operation)
            .or(facts.name(Fact::LangfuseType));
        let operation = fold(operation.unwrap_or_default(), aliases::OPERATIONS);
        let entity = |of_operation: &str| {
            let span_name = facts
                .name(Fact::LangfuseType)
                .and(str::from_utf8(span_name).ok());
            let entity = facts.name(Fact::Entity).or(span_name.map(shorten));
            entity.filter(|_| operation == of_operation)
        };
        let owned = |name: Option<&str>| name.unwrap_or_default().to_owned();
        let provider = facts.name(Fact::Provider).unwrap_or_default();
        let failed = facts.name(Fact::Level) == Some("ERROR");
        let cost = facts.text(Fact::Cost).and_then(|text| text.parse().ok());
        Self {
            response_id: owned(facts.name(Fact::ResponseId)),
            reported_cost: cost.filter(|cost: &f64| cost.is_finite() && *cost >= 0.0),
            failed,
            failure_message: owned(facts.name(Fact::FailureMessage).filter(|_| failed)),
            provider: fold(provider, aliases::PROVIDERS).to_lowercase(),
            model: owned(facts.name(Fact::Model)),
            agent: owned(facts.name(Fact::Agent).or(entity("invoke_agent"))),
            tool: owned(facts.name(Fact::Tool).or(entity("execute_tool"))),
            thread_id: owned(facts.name(Fact::Thread)),
            user_id: owned(facts.name(Fact::User)),
            usage: facts.usage().or_else(|| facts.langfuse_usage()),
            operation: operation.to_owned(),
        }
    }
}

/// For each fact, the rank and text of the best attribute that tells it.
struct Facts<'a>([Option<(u8, &'a str)>; FACT_COUNT]);

impl<'a> Facts<'a> {
    fn gather(found: impl Iterator<Item = (Alias, &'a [u8])>) -> Self {
        let mut facts = Self(Default::default());
        for (alias, text) in found {
            let text = simdutf8::basic::from_utf8(text).unwrap_or_default();
            let is_count = (Fact::InputTokens as u8..=Fact::ReasoningTokens as u8)
                .contains(&(alias.fact as u8));
            let is_known = if is_count {
                count(text).is_some()
            } else {
                !text.is_empty()
            };
            let best = &mut facts.0[alias.fact as usize];
            if is_known && best.as_ref().is_none_or(|(rank, _)| alias.rank < *rank) {
                *best = Some((alias.rank, text));
            }
        }
        facts
    }

    fn text(&self, fact: Fact) -> Option<&str> {
        self.0[fact as usize].map(|(_, text)| text)
    }

    fn name(&self, fact: Fact) -> Option<&str> {
        self.text(fact).map(shorten)
    }

    fn count(&self, fact: Fact) -> Option<u32> {
        count(self.text(fact)?)
    }

    fn usage(&self) -> Option<Usage> {
        let (input, output) = (
            self.count(Fact::InputTokens),
            self.count(Fact::OutputTokens),
        );
        input.or(output)?;
        let vercel = || {
            count_at(
                self.text(Fact::VercelMetadata)?,
                aliases::VERCEL_CACHE_WRITE,
            )
        };
        let cache_read = self.count(Fact::CacheReadTokens).unwrap_or(0);
        let cache_write = self
            .count(Fact::CacheWriteTokens)
            .or_else(vercel)
            .unwrap_or(0);
        let reasoning = self.count(Fact::ReasoningTokens).unwrap_or(0);
        // A part that is larger than its total shows that the sender left it out of the total.
        let including = |total: Option<u32>, part: u32| match total.unwrap_or(0) {
            total if part > total => total.saturating_add(part),
            total => total,
        };
        Some(Usage {
            input: including(input, cache_read.saturating_add(cache_write)),
            output: including(output, reasoning),
            cache_read,
            cache_write,
            reasoning,
        })
    }

    fn langfuse_usage(&self) -> Option<Usage> {
        let json = self.text(Fact::LangfuseUsage)?;
        let (input, output) = (count_at(json, &["/input"]), count_at(json, &["/output"]));
        input.or(output)?;
        let cache_read = count_at(json, aliases::LANGFUSE_CACHE_READ).unwrap_or(0);
        let cache_write = count_at(json, aliases::LANGFUSE_CACHE_WRITE).unwrap_or(0);
        let reasoning = count_at(json, &["/output_reasoning_tokens"]).unwrap_or(0);
        let cached = cache_read.saturating_add(cache_write);
        Some(Usage {
            input: input.unwrap_or(0).saturating_add(cached),
            output: output.unwrap_or(0).saturating_add(reasoning),
            cache_read,
            cache_write,
            reasoning,
        })
    }
}

/// Negative, fractional and missing counts mean unknown, which is not zero.
fn count(text: &str) -> Option<u32> {
    let number: f64 = text.trim().parse().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u32)
}

/// A count may be written as a number or as a string.
fn count_at(json: &str, pointers: &[&str]) -> Option<u32> {
    let at = |pointer: &&str| count(json_member::at(json, pointer)?.trim_matches('"'));
    pointers.iter().find_map(at)
}

fn shorten(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

fn fold<'a>(word: &'a str, spellings: &[(&'static str, &[&str])]) -> &'a str {
    let matches = |other: &&str| match other.starts_with('.') {
        true => word.ends_with(other),
        false => word.eq_ignore_ascii_case(other),
    };
    let found = spellings
        .iter()
        .find(|(_, others)| others.iter().any(matches));
    found.map_or(word, |(name, _)| name)
}
