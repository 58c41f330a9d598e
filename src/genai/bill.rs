//! What a span says was billed: the tokens, the cost, and the reply that they were for.

use std::borrow::Cow;

use super::aliases::{self, Fact};
use super::counts::{self, Counts, Usage};
use super::facts::Facts;
use super::json_member;
use super::shapes::UsageObject;

#[derive(Default)]
pub struct Bill {
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    pub response_id: String,
}

/// What decides how a span's counts are read.
pub struct Call<'a> {
    pub operation: &'a str,
    pub provider: &'a str,
    pub model: &'a str,
}

impl Bill {
    pub fn of(facts: &Facts, call: &Call) -> Self {
        if facts
            .text(Fact::Replayed)
            .is_some_and(|text| text == "true")
        {
            return Self::default();
        }
        let reply = facts
            .texts(Fact::Reply)
            .find_map(|json| Reply::parse(facts, &json));
        let (replied_id, replied_usage) = reply.map(|reply| (reply.id, reply.usage)).unzip();
        let object = usage_object(facts).or(replied_usage);
        let embedded = object.as_ref().map(|object| object.counts.usage());
        let usage = match (own_counts(facts, call), embedded) {
            (Some(own), Some(embedded)) => Some(combine(own, embedded)),
            (own, _) => own.map(|own| own.usage()).or(embedded),
        };
        let cost = cost(facts).or(object.and_then(|object| object.cost));
        let response_id = facts.text(Fact::ResponseId).map(Cow::into_owned);
        Self {
            usage,
            // Langfuse gives a call that failed the cost zero.
            cost: cost.filter(|cost| *cost > 0.0 || usage.is_some()),
            response_id: response_id.or(replied_id.flatten()).unwrap_or_default(),
        }
    }
}

/// The provider's object says how it counts, so it wins. But a span around several calls has their
/// sum beside the object of the last, and a stream's object may be from its start.
fn combine(own: Counts, embedded: Usage) -> Usage {
    let usage = own.usage();
    if own.input > embedded.input.into() || own.output > embedded.output.into() {
        return usage;
    }
    let with_parts = Counts {
        input: embedded.input.into(),
        output: embedded.output.into(),
        cache_read: embedded.cache_read.max(usage.cache_read).into(),
        cache_write: embedded.cache_write.max(usage.cache_write).into(),
        reasoning: embedded.reasoning.max(usage.reasoning).into(),
        ..Counts::default()
    };
    with_parts.usage()
}

/// From attributes that each hold one count.
fn own_counts(facts: &Facts, call: &Call) -> Option<Counts> {
    let count = |fact| facts.texts(fact).find_map(|text| counts::count(&text));
    let (output, total) = (count(Fact::OutputTokens), count(Fact::TotalTokens));
    let mut known_senders = aliases::CACHE_APART.iter().filter(|(on, _)| facts.is(*on));
    let uncached = known_senders.find_map(|(_, fact)| count(*fact));
    let standard = count(Fact::InputTokens);
    let input = uncached.or(standard).or(count(Fact::RawInputTokens));
    let input = input.or(total.filter(|_| call.operation == "embeddings"));
    input.or(output)?;

    let raw_reasoning = count(Fact::RawReasoningTokens);
    let reasoning = count(Fact::ReasoningTokens);
    let is_raw =
        (standard.is_none() && facts.has(Fact::RawInputTokens)) || is_ai_sdk_before_6(facts);
    let mut counts = Counts {
        input: input.unwrap_or(0),
        output: output.unwrap_or(0),
        total,
        cache_read: count(Fact::CacheReadTokens).unwrap_or(0),
        cache_write: count(Fact::CacheWriteTokens).unwrap_or(0),
        reasoning: reasoning.or(raw_reasoning).unwrap_or(0),
        cache_apart: uncached.is_some() || (is_raw && call.counts_cache_apart()),
        reasoning_apart: reasoning.is_none() && raw_reasoning.is_some(),
    };
    // Libraries that are older than Gemini's thoughts pass them on only within its total.
    if output.is_some() && counts.reasoning == 0 && call.model.contains("gemini") {
        let surplus = counts
            .surplus()
            .filter(|surplus| *surplus != counts.cached());
        counts.reasoning = surplus.unwrap_or(0);
    }
    Some(counts)
}

/// Those versions pass the provider's counts on as they are.
fn is_ai_sdk_before_6(facts: &Facts) -> bool {
    facts.has(Fact::AiSdkOperation) && !facts.has(Fact::UncachedTokens)
}

impl Call<'_> {
    /// Routers such as OpenRouter serve Claude with OpenAI's way of counting.
    fn counts_cache_apart(&self) -> bool {
        match self.provider {
            "anthropic" | "aws.bedrock" => true,
            "" | "gcp.vertex_ai" | "gateway" => self.model.contains("claude"),
            _ => false,
        }
    }
}

fn usage_object(facts: &Facts) -> Option<UsageObject> {
    let printed = facts.texts(Fact::PrintedUsageObject).map(|printed| {
        let words = [
            ("'", "\""),
            ("None", "null"),
            ("True", "true"),
            ("False", "false"),
        ];
        let replace = |text: String, (python, json)| text.replace(python, json);
        Cow::Owned(words.into_iter().fold(printed.into_owned(), replace))
    });
    let mut objects = facts.texts(Fact::UsageObject).chain(printed);
    objects.find_map(|json| UsageObject::parse(&json))
}

fn cost(facts: &Facts) -> Option<f64> {
    let amount = |fact| facts.texts(fact).find_map(|text| counts::amount(&text));
    if let Some(total) = amount(Fact::Cost) {
        return Some(total);
    }
    let mut sum = None;
    let mut add = |part: Option<f64>| {
        if let Some(part) = part {
            *sum.get_or_insert(0.0) += part;
        }
    };
    if let Some(parts) = facts.text(Fact::CostParts) {
        json_member::for_each(&parts, |_, part| {
            add(counts::amount(part.trim_matches('"')))
        })?;
    } else {
        add(amount(Fact::InputCost));
        add(amount(Fact::OutputCost));
    }
    sum.filter(|sum: &f64| sum.is_finite())
}

/// A provider's reply, or LangChain's message.
struct Reply {
    id: Option<String>,
    usage: UsageObject,
}

impl Reply {
    /// Only JSON with usage is taken for one, since a model's own answer may well have an `id`.
    fn parse(facts: &Facts, json: &str) -> Option<Self> {
        let (mut usage, mut own_id, mut provider_id) = (None, None, None);
        json_member::for_each(json, |name, member| match name {
            "usage" | "usage_metadata" | "usageMetadata" => usage = Some(member),
            "id" | "response_id" | "responseId" => own_id = Some(member),
            "response_metadata" => provider_id = json_member::at(member, "/id"),
            _ => {}
        })?;
        let mut ids = [provider_id, own_id]
            .into_iter()
            .filter_map(|id| json_member::text(id?));
        let id = ids.find(|id| facts.is_meaningful(Fact::ResponseId, id));
        Some(Self {
            id: id.map(Cow::into_owned),
            usage: UsageObject::parse(usage?)?,
        })
    }
}
