//! The libraries' words for operations, providers and failures, and OpenTelemetry's.

use super::aliases::{CLAUDE_CODE, CODEX, Fact, GEMINI_CLI, On};
use super::facts::Facts;

/// OpenTelemetry's name for an operation, and the other libraries' words for it, in any case.
/// One that starts with a dot is the end of a Vercel operation id.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &[&str])] = &[
    ("generate_content", &["llm_call"]),
    ("chat", &[
        "llm", "generation", ".doGenerate", ".doStream", "acompletion", "responses", "aresponses",
        "anthropic_messages",
    ]),
    ("text_completion", &["completion", "atext_completion"]),
    ("embeddings", &["embedding", "aembedding", ".doEmbed"]),
    ("execute_tool", &["tool", "ai.toolCall"]),
    ("invoke_agent", &["agent"]),
    ("invoke_workflow", &["workflow", "chain"]),
    ("retrieval", &["retriever", "reranker", "rerank", "arerank"]),
];

/// Spans and log events that tell their operation only by their name.
const SPAN_NAMES: &[(&str, &str)] = &[
    ("call_llm", "generate_content"),
    ("claude_code.api_request", "chat"),
    ("claude_code.interaction", "invoke_agent"),
    ("claude_code.llm_request", "chat"),
    ("claude_code.tool", "execute_tool"),
    ("codex.sse_event", "chat"),
    ("gemini_cli.api_response", "generate_content"),
];

/// OpenTelemetry's name for a provider, and its other spellings, in lower case.
#[rustfmt::skip]
const PROVIDERS: &[(&str, &[&str])] = &[
    ("aws.bedrock", &[
        "aws", "aws_bedrock", "bedrock", "bedrock.anthropic", "bedrock_converse", "amazon-bedrock",
        "amazon_bedrock",
    ]),
    ("azure.ai.inference", &["az.ai.inference", "azure_ai"]),
    ("azure.ai.openai", &["az.ai.openai", "azure", "azure-openai", "azure_openai"]),
    ("cohere", &["cohere_chat"]),
    ("gcp.gemini", &["gemini", "google.generative-ai", "google_genai", "google-gla"]),
    ("gcp.gen_ai", &["google"]),
    ("gcp.vertex_ai", &[
        "vertexai", "vertex_ai", "vertex_ai_beta", "vertex", "vertex.anthropic", "google.vertex",
        "google-vertex", "google_vertexai",
    ]),
    ("ibm.watsonx.ai", &["watsonx", "ibm"]),
    ("mistral_ai", &["mistralai", "mistral"]),
    ("openai", &["text-completion-openai"]),
    ("x_ai", &["xai"]),
];

/// The AI SDK puts one of these after the provider and a dot.
#[rustfmt::skip]
const APIS: &[&str] = &[
    "chat", "completion", "responses", "messages", "embedding", "embeddings", "textembedding",
    "image", "speech", "transcription", "reranking",
];

/// Frameworks that name themselves as the provider.
#[rustfmt::skip]
const FRAMEWORKS: &[&str] = &[
    "crewai", "gcp.vertex.agent", "langchain", "langgraph", "strands-agents",
];

/// For their calls, and for coding agents' that name none: a provider, and how the names of its models start.
#[rustfmt::skip]
const MODEL_PREFIXES: &[(&str, &[&str])] = &[
    ("anthropic", &["claude-", "anthropic/"]),
    ("aws.bedrock", &[
        "anthropic.", "amazon.", "meta.", "mistral.", "cohere.", "us.", "eu.", "apac.", "global.",
        "arn:aws:bedrock:", "bedrock/",
    ]),
    ("gcp.gen_ai", &["gemini-"]),
    ("openai", &["gpt-3", "gpt-4", "gpt-5", "o1", "o3", "o4", "openai/"]),
];

const FAILURES: &[&str] = &["error", "failure", "false"];

pub fn operation(facts: &Facts) -> String {
    let Some(word) = facts.text(Fact::Operation) else {
        let named = |(name, _): &&(&str, &str)| name.as_bytes() == facts.span_name;
        let found = SPAN_NAMES.iter().find(named);
        return found.map_or("", |(_, operation)| operation).to_owned();
    };
    // LiteLLM gives the name of the function that was called.
    if word == "completion" && facts.is(On::From("litellm")) {
        return "chat".to_owned();
    }
    let matches = |other: &str| match other.starts_with('.') {
        true => word.ends_with(other),
        false => word.eq_ignore_ascii_case(other),
    };
    standard_name(OPERATIONS, matches)
        .unwrap_or(&word)
        .to_owned()
}

pub fn provider(facts: &Facts, model: &str) -> String {
    let mut is_framework = [CLAUDE_CODE, CODEX, GEMINI_CLI]
        .into_iter()
        .any(|on| facts.is(on));
    for word in facts.texts(Fact::Provider) {
        let word = word.to_lowercase();
        let word = match word.rsplit_once('.') {
            Some((provider, api)) if APIS.contains(&api) => provider,
            _ => &word,
        };
        if !FRAMEWORKS.contains(&word) {
            let standard = standard_name(PROVIDERS, |other| other == word);
            return standard.unwrap_or(word).to_owned();
        }
        is_framework = true;
    }
    if !is_framework {
        return String::new();
    }
    let by_model = standard_name(MODEL_PREFIXES, |prefix| model.starts_with(prefix));
    by_model.unwrap_or_default().to_owned()
}

pub fn is_failure(outcome: &str) -> bool {
    FAILURES
        .iter()
        .any(|word| outcome.eq_ignore_ascii_case(word))
}

fn standard_name(
    table: &[(&'static str, &[&str])],
    matches: impl Fn(&str) -> bool,
) -> Option<&'static str> {
    let found = table
        .iter()
        .find(|(_, others)| others.iter().any(|other| matches(other)));
    found.map(|(name, _)| *name)
}
