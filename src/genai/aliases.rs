//! How each library spells the attributes of a model call. To support another, add its names here.

/// What an attribute tells.
#[derive(Clone, Copy)]
pub enum Fact {
    Operation,
    Provider,
    Model,
    Agent,
    Tool,
    Thread,
    User,
    ResponseId,
    Cost,
    Level,
    FailureMessage,
    InputTokens,
    OutputTokens,
    CacheReadTokens,
    CacheWriteTokens,
    ReasoningTokens,
    /// The agent's or the tool's name, depending on the operation.
    Entity,
    /// Marks a span whose own name is the agent's or the tool's.
    LangfuseType,
    /// JSON with counts that do not include each other.
    LangfuseUsage,
    /// JSON that may hold the count of cache writes.
    VercelMetadata,
}

pub const FACT_COUNT: usize = Fact::VercelMetadata as usize + 1;

/// Of the names for one fact, the first that a span has wins. They are never added up.
#[rustfmt::skip]
pub const ALIASES: &[(Fact, &[&str])] = &[
    (Fact::Operation, &[
        "gen_ai.operation.name", "openinference.span.kind", "llm.request.type",
        "traceloop.span.kind", "ai.operationId",
    ]),
    (Fact::Provider, &[
        "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider",
    ]),
    (Fact::Model, &[
        "gen_ai.response.model", "llm.response.model_name", "ai.response.model",
        "gen_ai.request.model", "llm.model_name", "llm.request.model_name", "embedding.model_name",
        "ai.model.id", "langfuse.observation.model.name",
    ]),
    (Fact::Agent, &["gen_ai.agent.name", "gen_ai.agent.id", "agent.name", "ai.telemetry.functionId"]),
    (Fact::Tool, &["gen_ai.tool.name", "tool.name", "ai.toolCall.name"]),
    (Fact::Thread, &[
        "gen_ai.conversation.id", "mastra.metadata.threadId", "session.id", "langfuse.session.id",
        "traceloop.association.properties.session_id", "ai.telemetry.metadata.sessionId",
    ]),
    (Fact::User, &[
        "user.id", "enduser.id", "langfuse.user.id", "traceloop.association.properties.user_id",
        "gen_ai.user", "llm.user", "ai.telemetry.metadata.userId", "mastra.metadata.userId",
        "mastra.metadata.resourceId",
    ]),
    (Fact::ResponseId, &["gen_ai.response.id", "ai.response.id"]),
    (Fact::Cost, &["gen_ai.usage.cost", "llm.cost.total", "operation.cost"]),
    (Fact::Level, &["langfuse.observation.level"]),
    (Fact::FailureMessage, &["langfuse.observation.status_message"]),
    (Fact::InputTokens, &[
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
        "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens",
    ]),
    (Fact::OutputTokens, &[
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens",
    ]),
    (Fact::CacheReadTokens, &[
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cache_read_tokens", "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read", "ai.usage.cachedInputTokens",
    ]),
    (Fact::CacheWriteTokens, &[
        "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_tokens",
        "gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write",
    ]),
    (Fact::ReasoningTokens, &[
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens", "llm.token_count.completion_details.reasoning",
        "ai.usage.reasoningTokens",
    ]),
    (Fact::Entity, &["traceloop.entity.name"]),
    (Fact::LangfuseType, &["langfuse.observation.type"]),
    (Fact::LangfuseUsage, &["langfuse.observation.usage_details"]),
    (Fact::VercelMetadata, &["ai.response.providerMetadata"]),
];

/// OpenTelemetry's name for an operation, and the other libraries' words for it, in any case.
/// One that starts with a dot is the end of a Vercel operation id.
pub const OPERATIONS: &[(&str, &[&str])] = &[
    ("chat", &["llm", "generation", ".doGenerate", ".doStream"]),
    ("text_completion", &["completion"]),
    ("embeddings", &["embedding", ".doEmbed"]),
    ("execute_tool", &["tool", "ai.toolCall"]),
    ("invoke_agent", &["agent"]),
    ("invoke_workflow", &["workflow", "chain"]),
    ("retrieval", &["retriever", "reranker", "rerank"]),
];

/// OpenTelemetry's name for a provider, and its other spellings.
pub const PROVIDERS: &[(&str, &[&str])] = &[
    ("x_ai", &["xai"]),
    ("mistral_ai", &["mistralai", "mistral"]),
    ("gcp.vertex_ai", &["vertexai", "vertex_ai"]),
];

pub const LANGFUSE_CACHE_READ: &[&str] = &[
    "/input_cached_tokens",
    "/input_cache_read",
    "/cache_read_input_tokens",
];
pub const LANGFUSE_CACHE_WRITE: &[&str] =
    &["/input_cache_creation", "/cache_creation_input_tokens"];
pub const VERCEL_CACHE_WRITE: &[&str] = &[
    "/anthropic/cacheCreationInputTokens",
    "/bedrock/usage/cacheWriteInputTokens",
];
