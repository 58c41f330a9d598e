//! Where each library puts the facts of a model call. To support another, add its names here.

/// What an attribute tells.
#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    Operation,
    Provider,
    Model,
    Agent,
    Tool,
    Thread,
    User,
    /// The agent's or the tool's name, depending on the operation.
    Entity,
    /// Marks a span whose own name is the agent's or the tool's.
    SelfNamed,
    ResponseId,
    /// A word such as `success` or `error`.
    Outcome,
    /// Marks a failure, whatever it says.
    ErrorType,
    FailureMessage,
    Cost,
    InputCost,
    OutputCost,
    /// JSON with costs that add up.
    CostParts,
    /// `true` where a proxy answered from its own cache, so that no provider billed the call.
    Replayed,
    InputTokens,
    OutputTokens,
    TotalTokens,
    CacheReadTokens,
    CacheWriteTokens,
    ReasoningTokens,
    /// Counts under the provider's own names, which follow the provider's way of counting.
    RawInputTokens,
    RawReasoningTokens,
    /// Marks the AI SDK's own kind of span.
    AiSdkOperation,
    /// Sent by the AI SDK from version 6, whose input includes the cache.
    UncachedTokens,
    /// JSON in one of the shapes of `shapes.rs`.
    UsageObject,
    /// The same, as Python prints a dictionary.
    PrintedUsageObject,
    /// JSON that may be the provider's whole reply.
    Reply,
}

/// Of the names for one fact, the first that has a usable value wins. They are never added up.
/// After a `#` comes a pointer into the attribute's JSON. An empty one only takes off the quotes.
#[rustfmt::skip]
pub const ALIASES: &[(Fact, &[&str])] = &[
    (Fact::Operation, &[
        "gen_ai.operation.name", "openinference.span.kind", "llm.request.type",
        "traceloop.span.kind", "ai.operationId", "langfuse.observation.type", "langsmith.span.kind",
    ]),
    (Fact::Provider, &[
        // LangSmith's `gen_ai.system` is only its guess from the model's name.
        "gen_ai.provider.name", "langsmith.metadata.ls_provider", "gen_ai.system", "llm.provider",
        "llm.system", "ai.model.provider", "langfuse.observation.metadata.ls_provider#",
        "traceloop.association.properties.ls_provider",
    ]),
    (Fact::Model, &[
        "gen_ai.response.model", "llm.response.model_name", "ai.response.model",
        "gen_ai.request.model", "llm.model_name", "llm.request.model_name", "embedding.model_name",
        "ai.model.id", "langfuse.observation.model.name", "langfuse.observation.model",
        "langsmith.metadata.ls_model_name",
    ]),
    (Fact::Agent, &[
        "gen_ai.agent.name", "langsmith.metadata.lc_agent_name",
        "langfuse.observation.metadata.lc_agent_name#",
        "traceloop.association.properties.lc_agent_name", "gen_ai.agent.id", "agent.name",
        "ai.telemetry.functionId",
    ]),
    (Fact::Tool, &["gen_ai.tool.name", "tool.name", "ai.toolCall.name"]),
    (Fact::Thread, &[
        "gen_ai.conversation.id", "mastra.metadata.threadId", "session.id", "langfuse.session.id",
        "traceloop.association.properties.session_id", "ai.telemetry.metadata.sessionId",
        "ai.telemetry.metadata.threadId", "ai.telemetry.metadata.conversationId",
        "ai.settings.context.sessionId", "ai.settings.context.threadId",
        "ai.settings.context.conversationId", "gcp.vertex.agent.session_id",
        "langsmith.metadata.session_id", "langsmith.metadata.thread_id",
        "langsmith.metadata.conversation_id", "langfuse.observation.metadata.thread_id#",
        "traceloop.association.properties.thread_id",
    ]),
    (Fact::User, &[
        "user.id", "enduser.id", "langfuse.user.id", "traceloop.association.properties.user_id",
        "gen_ai.user", "llm.user", "ai.telemetry.metadata.userId", "mastra.metadata.userId",
        "mastra.metadata.resourceId", "ai.settings.context.userId", "langsmith.metadata.user_id",
        "langfuse.observation.metadata.user_id#", "litellm.end_user.id",
        "metadata.user_api_key_end_user_id", "metadata.user_api_key_user_id",
    ]),
    (Fact::Entity, &["traceloop.entity.name"]),
    (Fact::SelfNamed, &["langfuse.observation.type", "openinference.span.kind", "langsmith.span.kind"]),
    (Fact::ResponseId, &["gen_ai.response.id", "ai.response.id"]),
    (Fact::Outcome, &[
        "langfuse.observation.level", "gen_ai.tool.status", "gen_ai.task.status",
        "ai.response.finishReason",
    ]),
    (Fact::ErrorType, &["gcp.vertex.agent.llm_response#/error_code"]),
    (Fact::FailureMessage, &[
        "langfuse.observation.status_message", "gcp.vertex.agent.llm_response#/error_message",
    ]),
    (Fact::Cost, &[
        "gen_ai.usage.cost", "llm.cost.total", "operation.cost", "gen_ai.cost.total_cost",
        "litellm.cost.total", "langfuse.observation.cost_details#/total",
        "ai.response.providerMetadata#/openrouter/usage/cost",
        "ai.response.providerMetadata#/gateway/cost",
    ]),
    (Fact::InputCost, &["llm.cost.prompt"]),
    (Fact::OutputCost, &["llm.cost.completion"]),
    (Fact::CostParts, &["langfuse.observation.cost_details"]),
    (Fact::Replayed, &["litellm.cache_hit"]),
    (Fact::InputTokens, &[
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
        "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens",
    ]),
    (Fact::OutputTokens, &[
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens",
    ]),
    (Fact::TotalTokens, &[
        "gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total",
        "ai.usage.totalTokens",
    ]),
    (Fact::CacheReadTokens, &[
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cache_read_tokens", "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.cached_input_tokens",
        "gen_ai.usage.input_tokens.cached", "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens",
        "ai.response.providerMetadata#/anthropic/cacheReadInputTokens",
        "ai.response.providerMetadata#/bedrock/usage/cacheReadInputTokens",
        "ai.response.providerMetadata#/openai/cachedPromptTokens",
    ]),
    (Fact::CacheWriteTokens, &[
        "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.cache_write_tokens", "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens", "gen_ai.usage.input_tokens.cache_write",
        "llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens",
        "ai.response.providerMetadata#/anthropic/cacheCreationInputTokens",
        "ai.response.providerMetadata#/bedrock/usage/cacheWriteInputTokens",
    ]),
    (Fact::ReasoningTokens, &[
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens",
        "gen_ai.usage.output_tokens.reasoning", "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens",
        "ai.response.providerMetadata#/openai/reasoningTokens",
        "codex.usage.reasoning_output_tokens",
    ]),
    (Fact::RawReasoningTokens, &["gen_ai.usage.experimental.reasoning_tokens"]),
    (Fact::AiSdkOperation, &["ai.operationId"]),
    (Fact::UncachedTokens, &["ai.usage.inputTokenDetails.noCacheTokens"]),
    (Fact::UsageObject, &[
        "langfuse.observation.usage_details", "langsmith.metadata.usage_metadata",
        "ai.response.providerMetadata#/anthropic/usage",
        "ai.response.providerMetadata#/google/usageMetadata",
        "ai.response.providerMetadata#/vertex/usageMetadata",
        "ai.response.providerMetadata#/openrouter/usage",
    ]),
    (Fact::Reply, &["gcp.vertex.agent.llm_response"]),
];

/// Which spans a name counts on.
#[derive(Clone, Copy)]
pub enum On {
    Any,
    /// Those that have this fact under one of the `ALIASES`.
    Having(Fact),
    /// Those whose name, or whose scope's name, starts so. Here a log event is a span too.
    From(&'static str),
}

pub const CLAUDE_CODE: On = On::From("claude_code.");
pub const CODEX: On = On::From("codex.");
pub const GEMINI_CLI: On = On::From("gemini_cli.");
const MODEL_CALL: On = On::Having(Fact::Model);
const STEP: On = On::Having(Fact::Operation);

/// Names so plain that other programs use them for other things. They rank below the `ALIASES`.
#[rustfmt::skip]
pub const PLAIN_ALIASES: &[(Fact, &[On], &[&str])] = &[
    (Fact::Model, &[CLAUDE_CODE, CODEX, GEMINI_CLI], &["model"]),
    (Fact::Agent, &[On::From("pydantic-ai")], &["agent_name"]),
    (Fact::Agent, &[STEP], &["metadata#/lc_agent_name"]),
    (Fact::Tool, &[CLAUDE_CODE], &["tool_name"]),
    (Fact::User, &[STEP], &["metadata#/user_id"]),
    (Fact::User, &[CODEX, GEMINI_CLI], &["user.email", "user.account_id", "installation.id"]),
    (Fact::Thread, &[CODEX], &["conversation.id"]),
    (Fact::Outcome, &[CLAUDE_CODE], &["success"]),
    (Fact::ErrorType, &[STEP], &["error.type"]),
    (Fact::FailureMessage, &[CLAUDE_CODE], &["error"]),
    (Fact::Cost, &[CLAUDE_CODE, MODEL_CALL], &["cost_usd"]),
    (Fact::Cost, &[MODEL_CALL], &["hidden_params#/response_cost"]),
    (Fact::InputTokens, &[MODEL_CALL], &["prompt_tokens"]),
    (Fact::RawInputTokens, &[CLAUDE_CODE, MODEL_CALL], &["input_tokens"]),
    (Fact::OutputTokens, &[CLAUDE_CODE, MODEL_CALL], &["output_tokens", "completion_tokens"]),
    (Fact::TotalTokens, &[MODEL_CALL], &["total_tokens"]),
    (Fact::CacheReadTokens, &[CLAUDE_CODE, MODEL_CALL], &[
        "cache_read_tokens", "cache_read_input_tokens", "cached_tokens",
    ]),
    (Fact::CacheWriteTokens, &[CLAUDE_CODE, MODEL_CALL], &[
        "cache_creation_tokens", "cache_creation_input_tokens", "cache_write_tokens",
    ]),
    (Fact::ReasoningTokens, &[MODEL_CALL], &["reasoning_tokens"]),
    (Fact::InputTokens, &[CODEX, GEMINI_CLI], &["input_token_count"]),
    (Fact::OutputTokens, &[CODEX, GEMINI_CLI], &["output_token_count"]),
    (Fact::CacheReadTokens, &[CODEX, GEMINI_CLI], &["cached_token_count", "cached_content_token_count"]),
    (Fact::CacheWriteTokens, &[CODEX], &["cache_write_token_count"]),
    (Fact::ReasoningTokens, &[CODEX], &["reasoning_token_count"]),
    (Fact::RawReasoningTokens, &[GEMINI_CLI], &["thoughts_token_count"]),
    (Fact::PrintedUsageObject, &[MODEL_CALL], &["metadata.usage_object"]),
    (Fact::Reply, &[MODEL_CALL], &[
        "output.value", "output.value#/generations/0/0/message/kwargs",
        "gen_ai.completion", "gen_ai.completion#/generations/0/0/message/kwargs",
    ]),
];

const AGENTS_SDK: On = On::From("opentelemetry.instrumentation.openai_agents");

/// What libraries send where they have nothing to say. A `*` at the end stands for any text.
#[rustfmt::skip]
pub const PLACEHOLDERS: &[(Fact, On, &[&str])] = &[
    (Fact::Agent, AGENTS_SDK, &["OpenAI Agent", "agent"]),
    (Fact::ResponseId, On::Any, &["__fake_id__", "None", "aitxt-*", "aiobj-*", "lc_run-*", "run-*"]),
    (Fact::User, On::From("litellm"), &["None", "default_user_id"]),
    (Fact::ErrorType, On::From("gcp.vertex.agent"), &["STOP"]),
];

/// Senders whose count of this name leaves out the cache, with no total that shows it.
pub const CACHE_APART: &[(On, Fact)] = &[
    (
        On::From("opentelemetry.instrumentation.bedrock"),
        Fact::InputTokens,
    ),
    (CLAUDE_CODE, Fact::RawInputTokens),
];

/// The attributes whose whole value names a user, in any dialect.
pub fn user_keys() -> Vec<&'static str> {
    keys_of(Fact::User)
}

/// Like [`user_keys`], for a conversation.
pub fn thread_keys() -> Vec<&'static str> {
    keys_of(Fact::Thread)
}

fn keys_of(wanted: Fact) -> Vec<&'static str> {
    let plain = PLAIN_ALIASES.iter().map(|(fact, _, keys)| (*fact, *keys));
    let lists = ALIASES.iter().copied().chain(plain);
    let keys = lists
        .filter(|(fact, _)| *fact == wanted)
        .flat_map(|(_, keys)| keys);
    keys.map(|key| key.trim_end_matches('#'))
        .filter(|key| !key.contains('#'))
        .collect()
}
