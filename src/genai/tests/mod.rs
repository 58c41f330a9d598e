use serde_json::{Value as Json, json};

use super::GenAi;

mod billing;

/// `name` and `scope` are the span's and its scope's. The other members are attributes.
fn derive(span: Json) -> GenAi {
    let mut texts = Vec::new();
    for (key, value) in span.as_object().unwrap() {
        texts.push((key, value.as_str().map_or(value.to_string(), String::from)));
    }
    let attributes = texts
        .iter()
        .map(|(key, text)| (key.as_str(), text.as_str()));
    let name = span["name"].as_str().unwrap_or("span name");
    GenAi::of_stored(name, span["scope"].as_str().unwrap_or_default(), attributes)
}

fn counts(attributes: Json) -> Option<[u32; 5]> {
    let usage = derive(attributes).usage?;
    Some([
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        usage.reasoning,
    ])
}

#[test]
fn every_dialect_gives_the_same_call() {
    let dialects = [
        json!({"gen_ai.operation.name": "chat", "gen_ai.provider.name": "x_ai",
            "gen_ai.request.model": "asked", "gen_ai.response.model": "grok",
            "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20,
            "gen_ai.usage.cache_read.input_tokens": 30, "gen_ai.usage.cache_write.input_tokens": 5,
            "gen_ai.usage.reasoning.output_tokens": 4,
            "gen_ai.conversation.id": "t", "user.id": "u"}),
        json!({"openinference.span.kind": "LLM", "llm.provider": "xai", "llm.model_name": "grok",
            "llm.token_count.prompt": 100.0, "llm.token_count.completion": "20",
            "llm.token_count.prompt_details.cache_read": 30,
            "llm.token_count.prompt_details.cache_write": 5,
            "llm.token_count.completion_details.reasoning": 4, "session.id": "t", "user.id": "u"}),
        json!({"llm.request.type": "chat", "gen_ai.system": "xAI", "gen_ai.request.model": "grok",
            "gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 20,
            "gen_ai.usage.cache_read_input_tokens": 30,
            "gen_ai.usage.cache_creation_input_tokens": 5, "llm.usage.reasoning_tokens": 4,
            "traceloop.association.properties.session_id": "t", "llm.user": "u"}),
        json!({"ai.operationId": "ai.streamText.doStream", "ai.model.provider": "xai",
            "ai.model.id": "grok", "ai.usage.promptTokens": 100, "gen_ai.usage.input_tokens": 100,
            "ai.usage.outputTokens": 20, "ai.usage.cachedInputTokens": 30,
            "ai.response.providerMetadata": r#"{"anthropic":{"cacheCreationInputTokens":5}}"#,
            "ai.usage.reasoningTokens": 4, "ai.telemetry.metadata.sessionId": "t",
            "ai.telemetry.metadata.userId": "u"}),
        json!({"langfuse.observation.type": "generation", "gen_ai.system": "xai",
            "langfuse.observation.model.name": "grok",
            "langfuse.observation.usage_details": r#"{"input":65,"output":16,"input_cached_tokens":30,
                "input_cache_creation":5,"output_reasoning_tokens":4}"#,
            "langfuse.session.id": "t", "langfuse.user.id": "u"}),
    ];
    for attributes in dialects {
        let call = derive(attributes.clone());
        let names = [
            call.operation,
            call.provider,
            call.model,
            call.thread_id,
            call.user_id,
        ];
        assert_eq!(names, ["chat", "x_ai", "grok", "t", "u"], "{attributes}");
        assert_eq!(counts(attributes), Some([100, 20, 30, 5, 4]));
    }
}

#[test]
fn an_entity_is_the_agent_or_the_tool_as_its_kind_says() {
    let named = |attributes| {
        let call = derive(attributes);
        [call.agent, call.tool]
    };
    let entity = |kind| json!({"traceloop.span.kind": kind, "traceloop.entity.name": "e"});
    assert_eq!(named(entity("agent")), ["e", ""]);
    assert_eq!(named(entity("tool")), ["", "e"]);
    assert_eq!(named(entity("task")), ["", ""]);
    assert_eq!(
        named(json!({"langfuse.observation.type": "tool"})),
        ["", "span name"]
    );
}

#[test]
fn an_agent_is_named_by_its_span_but_never_by_a_placeholder() {
    let agents_sdk = "opentelemetry.instrumentation.openai_agents";
    for (span, agent) in [
        (json!({"openinference.span.kind": "AGENT"}), "span name"),
        (
            json!({"openinference.span.kind": "AGENT", "metadata": {"lc_agent_name": "a"}}),
            "a",
        ),
        (json!({"gen_ai.operation.name": "invoke_agent"}), ""),
        (
            json!({"langfuse.observation.metadata.lc_agent_name": r#""Z\u00fcri""#}),
            "Züri",
        ),
        (
            json!({"langfuse.observation.metadata.lc_agent_name": "unquoted"}),
            "unquoted",
        ),
        (
            json!({"scope": agents_sdk, "gen_ai.agent.name": "OpenAI Agent", "gen_ai.agent.id": "agent"}),
            "",
        ),
        (json!({"gen_ai.agent.name": "agent"}), "agent"),
    ] {
        assert_eq!(derive(span.clone()).agent, agent, "{span}");
    }
}

#[test]
fn providers_have_their_standard_names() {
    for (sent, model, provider) in [
        ("openai.chat", "", "openai"),
        ("OpenAI", "", "openai"),
        ("azure.responses", "", "azure.ai.openai"),
        ("vertex.anthropic.messages", "", "gcp.vertex_ai"),
        ("google.vertex.chat", "", "gcp.vertex_ai"),
        ("aws.bedrock", "", "aws.bedrock"),
        ("azure.ai.inference", "", "azure.ai.inference"),
        ("my.proxy", "gpt-5", "my.proxy"),
        ("strands-agents", "eu.amazon.nova-pro-v1:0", "aws.bedrock"),
        ("strands-agents", "gpt-oss-20b", ""),
        ("", "gpt-5", ""),
    ] {
        let call = derive(json!({"gen_ai.system": sent, "gen_ai.request.model": model}));
        assert_eq!(call.provider, provider, "{sent}");
    }
}

#[test]
fn an_operation_has_its_standard_name() {
    for (span, operation) in [
        (json!({"llm.request.type": "completion"}), "text_completion"),
        (
            json!({"scope": "litellm", "llm.request.type": "completion"}),
            "chat",
        ),
        (
            json!({"scope": "litellm", "gen_ai.operation.name": "aembedding"}),
            "embeddings",
        ),
        (
            json!({"name": "claude_code.tool", "tool_name": "Read"}),
            "execute_tool",
        ),
        (
            json!({"name": "claude_code.tool.execution", "tool_name": "Read"}),
            "",
        ),
    ] {
        assert_eq!(derive(span.clone()).operation, operation, "{span}");
    }
}

#[test]
fn a_failure_is_found_wherever_the_dialect_marks_it() {
    let adk = |reply| json!({"scope": "gcp.vertex.agent", "gcp.vertex.agent.llm_response": reply});
    for (span, message) in [
        (
            json!({"langfuse.observation.level": "ERROR", "langfuse.observation.status_message": "no"}),
            Some("no"),
        ),
        (
            json!({"langfuse.observation.level": "WARNING", "langfuse.observation.status_message": "no"}),
            None,
        ),
        (json!({"gen_ai.tool.status": "error"}), Some("")),
        (json!({"gen_ai.task.status": "failure"}), Some("")),
        (json!({"ai.response.finishReason": "error"}), Some("")),
        (
            json!({"gen_ai.operation.name": "execute_tool", "error.type": "KeyError"}),
            Some(""),
        ),
        (
            json!({"name": "claude_code.llm_request", "success": false, "error": "busy"}),
            Some("busy"),
        ),
        (
            json!({"name": "claude_code.llm_request", "success": true}),
            None,
        ),
        (
            adk(json!({"error_code": "SAFETY", "error_message": "blocked"})),
            Some("blocked"),
        ),
        (adk(json!({"error_code": "STOP"})), None),
        (adk(json!({"error_code": null})), None),
    ] {
        let call = derive(span.clone());
        assert_eq!(
            call.failed.then_some(&*call.failure_message),
            message,
            "{span}"
        );
    }
}

#[test]
fn plain_names_tell_nothing_on_an_ordinary_span() {
    let span = json!({"name": "call_llm", "model": "Corolla", "input_tokens": 3, "success": false,
        "error": "no", "error.type": "500", "cost_usd": 9, "tool_name": "saw",
        "metadata": {"user_id": "u"}, "output.value": {"id": "1", "usage": {"input_tokens": 3}}});
    assert_eq!(derive(span), GenAi::default());
}
