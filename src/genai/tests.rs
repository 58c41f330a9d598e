use serde_json::{Value as Json, json};

use super::*;

fn derive(attributes: Json) -> GenAi {
    let mut texts = Vec::new();
    for (key, value) in attributes.as_object().unwrap() {
        let text = value.as_str().map_or(value.to_string(), String::from);
        texts.push((Alias::of(key.as_bytes()).unwrap(), text));
    }
    let found = texts.iter().map(|(alias, text)| (*alias, text.as_bytes()));
    GenAi::derive(b"span name", b"", found)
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
fn cached_tokens_are_added_only_where_the_input_cannot_hold_them() {
    let with_input = |input: u32| {
        counts(json!({"gen_ai.usage.input_tokens": input,
            "gen_ai.usage.cache_read.input_tokens": 128_955,
            "gen_ai.usage.cache_creation.input_tokens": 1_253}))
    };
    assert_eq!(with_input(130_213), Some([130_213, 0, 128_955, 1_253, 0]));
    assert_eq!(with_input(5), with_input(130_213));
}

#[test]
fn an_unknown_count_is_not_zero_and_gives_way_to_the_next_alias() {
    for unknown in [
        json!(-1),
        json!("NaN"),
        json!(null),
        json!(1.5),
        json!("many"),
    ] {
        assert_eq!(counts(json!({"gen_ai.usage.input_tokens": unknown})), None);
        let both = json!({"gen_ai.usage.input_tokens": unknown, "ai.usage.tokens": 7});
        assert_eq!(counts(both), Some([7, 0, 0, 0, 0]));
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
