//! What a call costs at its provider's list price, from the crate `genai-prices`.

use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{ErrorKind, PriceRequest, UsageKey};

use super::derive::GenAi;

/// The day on which the version in `Cargo.toml` was published.
pub const PRICE_LIST_DATE: &str = "2026-10-30";

/// OpenTelemetry's names that the list lacks, or would take for another provider's.
const LIST_NAMES: &[(&str, &str)] = &[
    ("x_ai", "x-ai"),
    ("azure.ai.openai", "azure"),
    ("azure.ai.inference", "azure"),
    ("fireworks_ai", "fireworks"),
];
/// They run on the user's own machines, where a hosted model of the same name says nothing of cost.
const SELF_HOSTED: &[&str] = &["ollama", "vllm", "llama", "lmstudio", "lm_studio", "sglang"];
/// Instrumentations name the provider after the client library, and these reach other providers too.
const COMMON_CLIENTS: &[&str] = &["openai", "anthropic"];
/// For this provider the list goes by the model's name, with or without a prefix such as `openai/`.
const BY_MODEL_NAME: &str = "litellm";

/// In US dollars, at the prices of the call's start.
pub fn list_cost(call: &GenAi, start_nanos: u64) -> Option<f64> {
    let usage = call.usage?;
    let tokens = [
        usage.input,
        usage.cache_read,
        usage.cache_write,
        usage.output,
    ];
    let tokens = tokens.map(f64::from);
    list_price((&call.provider, &call.model), tokens, start_nanos)
}

/// The tokens are the whole input, the cache's reads and writes within that, and the output.
pub fn list_price((provider, model): (&str, &str), tokens: [f64; 4], at_nanos: u64) -> Option<f64> {
    if SELF_HOSTED.iter().any(|name| provider.contains(name)) {
        return None;
    }
    let keys = [
        UsageKey::INPUT_TOKENS,
        UsageKey::CACHE_READ_TOKENS,
        UsageKey::CACHE_WRITE_TOKENS,
        UsageKey::OUTPUT_TOKENS,
    ];
    let tokens = genai_prices::Usage::from_iter(keys.into_iter().zip(tokens));
    let price_at = |provider| {
        let request = PriceRequest::new(model, &tokens)
            .with_provider_id(provider)
            .with_timestamp(UNIX_EPOCH + Duration::from_nanos(at_nanos));
        genai_prices::calculate(&request).map(|price| price.total_price)
    };
    let renamed = LIST_NAMES.iter().find(|(ours, _)| *ours == provider);
    match price_at(renamed.map_or(provider, |(_, theirs)| theirs)) {
        Ok(cost) => Some(cost),
        Err(error)
            if error.kind() == ErrorKind::ProviderNotFound
                || COMMON_CLIENTS.contains(&provider) =>
        {
            price_at(BY_MODEL_NAME).ok()
        }
        Err(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genai::Usage;

    const JANUARY_2026: u64 = 1_768_000_000_000_000_000;

    /// In millionths of a dollar.
    fn cost(provider: &str, model: &str, [input, cache_read, output]: [u32; 3]) -> Option<u64> {
        let call = GenAi {
            provider: provider.into(),
            model: model.into(),
            usage: Some(Usage {
                input,
                cache_read,
                output,
                ..Usage::default()
            }),
            ..GenAi::default()
        };
        list_cost(&call, JANUARY_2026).map(|dollars| (dollars * 1e6).round() as u64)
    }

    #[test]
    fn dated_names_cached_tokens_and_long_contexts_have_their_own_rates() {
        let mini = cost("openai", "gpt-5-mini-2025-08-07", [6000, 2000, 600]);
        assert_eq!(mini, Some(4000 / 4 + 2000 / 40 + 600 * 2));
        let sonnet = |input| cost("anthropic", "claude-sonnet-4-5-20250929", [input, 0, 1000]);
        assert_eq!(sonnet(100_000), Some(100_000 * 3 + 15_000));
        assert_eq!(sonnet(300_000), Some(300_000 * 6 + 22_500));
    }

    #[test]
    fn a_model_is_found_under_the_names_that_senders_give_its_provider() {
        for (provider, model, expected) in [
            ("", "gpt-4o-mini", Some(150)),
            ("langchain", "openai/gpt-4o-mini", Some(150)),
            ("azure.ai.openai", "gpt-4o-mini", Some(150)),
            ("openai", "claude-sonnet-4-5", Some(3000)),
            ("gcp.gemini", "gemini-2.5-flash", Some(300)),
            ("gcp.vertex_ai", "gemini-2.5-flash", Some(300)),
            ("x_ai", "grok-3", Some(3000)),
            ("aws.bedrock", "amazon.nova-pro-v1:0", Some(800)),
            ("ollama", "mistral-large", None),
            ("groq", "gpt-4o-mini", None),
            ("openai", "example-large-1", None),
            ("openai", "", None),
        ] {
            assert_eq!(
                cost(provider, model, [1000, 0, 0]),
                expected,
                "{provider} {model}"
            );
        }
    }
}
