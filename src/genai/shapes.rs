//! Usage as JSON, in the shape of a provider's API or of a framework.

use serde_json::Value;

use super::counts::{self, Counts};
use super::json_member;

/// Real ones have a few hundred bytes. Members beyond this much are not read into the tree.
const MAX_BYTES: usize = 16 << 10;

// The members that may hold each count. The first one that is there and not zero wins.
#[rustfmt::skip]
const INPUT: &[&str] = &[
    "/prompt_tokens", "/input_tokens", "/promptTokenCount", "/prompt_token_count", "/inputTokens",
    "/promptTokens",
];
#[rustfmt::skip]
const OUTPUT: &[&str] = &[
    "/completion_tokens", "/output_tokens", "/candidatesTokenCount", "/candidates_token_count",
    "/outputTokens", "/completionTokens",
];
#[rustfmt::skip]
const TOTAL: &[&str] = &[
    "/total_tokens", "/totalTokenCount", "/total_token_count", "/totalTokens", "/total",
];
#[rustfmt::skip]
const CACHE_READ: &[&str] = &[
    "/prompt_tokens_details/cached_tokens", "/input_tokens_details/cached_tokens",
    "/promptTokensDetails/cachedTokens", "/prompt_cache_hit_tokens", "/cache_read_input_tokens",
    "/cachedContentTokenCount", "/cached_content_token_count", "/cacheReadInputTokens",
    "/cachedInputTokens", "/input_token_details/cache_read",
    "/input_token_details/priority_cache_read", "/input_token_details/flex_cache_read",
    "/input_cached_tokens", "/input_cache_read", "/input_priority_cache_read",
    "/input_flex_cache_read", "/cached_tokens",
];
#[rustfmt::skip]
const CACHE_WRITE: &[&str] = &[
    "/prompt_tokens_details/cache_write_tokens", "/input_tokens_details/cache_write_tokens",
    "/cache_creation_input_tokens", "/cacheWriteInputTokens", "/input_token_details/cache_creation",
    "/input_cache_creation", "/input_cache_write_tokens",
];
/// LangChain gives Anthropic's writes by how long they last, and then zero for their sum.
#[rustfmt::skip]
const CACHE_WRITE_PARTS: &[&str] = &[
    "/input_token_details/ephemeral_5m_input_tokens",
    "/input_token_details/ephemeral_1h_input_tokens",
    "/input_ephemeral_5m_input_tokens", "/input_ephemeral_1h_input_tokens",
];
#[rustfmt::skip]
const REASONING: &[&str] = &[
    "/completion_tokens_details/reasoning_tokens", "/output_tokens_details/reasoning_tokens",
    "/completionTokensDetails/reasoningTokens", "/reasoningTokens",
    "/output_token_details/reasoning", "/output_token_details/priority_reasoning",
    "/output_token_details/flex_reasoning", "/output_reasoning_tokens", "/output_reasoning",
    "/output_priority_reasoning", "/output_flex_reasoning", "/reasoning_tokens",
];

/// Gemini counts these beside its prompt and its candidates.
const TOOL_RESULTS: &[&str] = &["/toolUsePromptTokenCount", "/tool_use_prompt_token_count"];
const THOUGHTS: &[&str] = &["/thoughtsTokenCount", "/thoughts_token_count"];

/// Anthropic and Bedrock count these beside their input.
#[rustfmt::skip]
const CACHE_APART: &[&str] = &[
    "/cache_read_input_tokens", "/cache_creation_input_tokens", "/cacheReadInputTokens",
    "/cacheWriteInputTokens",
];
/// LiteLLM and LangChain copy Anthropic's counts next to an input that includes them.
const CACHE_WITHIN: &[&str] = &["/prompt_tokens", "/input_token_details"];

/// OpenRouter's, and LangSmith's.
const COST: &[&str] = &["/cost", "/total_cost"];

pub struct UsageObject {
    pub counts: Counts,
    pub cost: Option<f64>,
}

impl UsageObject {
    /// `None` if it has neither an input nor an output.
    pub fn parse(json: &str) -> Option<Self> {
        let object = small_members(json)?;
        let all = |pointers: &'static [&str]| {
            pointers
                .iter()
                .filter_map(|at| number(object.pointer(at)?, counts::count))
        };
        let first = |pointers| {
            all(pointers)
                .find(|count| *count > 0)
                .or(all(pointers).next())
        };
        let or_zero = |pointers| first(pointers).unwrap_or(0);
        let has = |pointers: &[&str]| pointers.iter().any(|at| object.pointer(at).is_some());
        let mut counts = Counts {
            input: or_zero(INPUT),
            output: or_zero(OUTPUT),
            total: first(TOTAL),
            cache_read: or_zero(CACHE_READ),
            cache_write: or_zero(CACHE_WRITE).max(all(CACHE_WRITE_PARTS).sum()),
            reasoning: or_zero(REASONING).max(or_zero(THOUGHTS)),
            cache_apart: has(CACHE_APART) && !has(CACHE_WITHIN),
            reasoning_apart: or_zero(THOUGHTS) > 0,
        };
        if first(INPUT).or(first(OUTPUT)).is_none() {
            add_buckets(&object, &mut counts)?;
        }
        counts.input += or_zero(TOOL_RESULTS);
        let cost = COST
            .iter()
            .find_map(|at| number(object.pointer(at)?, counts::amount));
        Some(Self { counts, cost })
    }
}

fn small_members(json: &str) -> Option<Value> {
    let (mut object, mut room) = (serde_json::Map::new(), MAX_BYTES);
    json_member::for_each(json, |name, member| {
        if let Some(left) = room.checked_sub(name.len() + member.len()) {
            room = left;
            object.insert(
                name.into(),
                serde_json::from_str(member).unwrap_or_default(),
            );
        }
    })?;
    Some(object.into())
}

/// Langfuse's own shape: `input`, `input_audio` and so on do not include each other.
fn add_buckets(object: &Value, counts: &mut Counts) -> Option<()> {
    let (mut input, mut output) = (None, None);
    for (name, value) in object.as_object()? {
        let Some(count) = number(value, counts::count) else {
            continue;
        };
        let side = match name.split_once('_').unwrap_or((name, "")) {
            // Its handler for LangChain leaves these in the plain bucket as well.
            (_, kind) if kind.starts_with("priority") => continue,
            ("input", _) => &mut input,
            ("cached", kind) if kind.starts_with("modality_") => &mut input,
            ("output", _) => &mut output,
            _ => continue,
        };
        *side.get_or_insert(0) += count;
    }
    input.or(output)?;
    (counts.input, counts.output) = (input.unwrap_or(0), output.unwrap_or(0));
    // Some senders do not take the parts out, which the total shows.
    let plain = |name| number(object.get(name)?, counts::count);
    let (input, output) = (plain("input").unwrap_or(0), plain("output").unwrap_or(0));
    let holds_parts = counts.cached() <= input && counts.reasoning <= output;
    if holds_parts && counts.total == Some(input + output) {
        (counts.input, counts.output) = (input, output);
    }
    Some(())
}

/// A number may be written as a string.
fn number<Number>(value: &Value, read: fn(&str) -> Option<Number>) -> Option<Number> {
    match value {
        Value::Number(number) => read(&number.to_string()),
        Value::String(text) => read(text),
        _ => None,
    }
}
