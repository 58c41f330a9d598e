use serde_json::json;

use super::{counts, derive};

#[test]
fn without_other_evidence_the_cache_is_added_only_where_the_input_cannot_hold_them() {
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
fn the_total_shows_which_parts_are_apart() {
    for (total, input, output) in [
        (1100, 1000, 100),
        (1400, 1300, 100),
        (1140, 1000, 140),
        (1440, 1300, 140),
        (7, 1000, 100),
    ] {
        let span = json!({"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100,
            "gen_ai.usage.cache_read_tokens": 200, "gen_ai.usage.cache_write_tokens": 100,
            "gen_ai.usage.reasoning_tokens": 40, "gen_ai.usage.total_tokens": total});
        assert_eq!(counts(span), Some([input, output, 200, 100, 40]), "{total}");
    }
}

#[test]
fn the_sender_and_the_provider_show_what_the_total_does_not() {
    let vercel = |provider: &str, model: &str| {
        json!({"ai.operationId": "ai.streamText.doStream",
        "ai.model.provider": provider, "ai.model.id": model, "ai.usage.inputTokens": 1000,
        "ai.usage.cachedInputTokens": 200, "ai.usage.totalTokens": 1000})
    };
    let mut version_6 = vercel("amazon-bedrock", "claude");
    version_6["ai.usage.inputTokenDetails.noCacheTokens"] = 800.into();
    let plain = |provider: &str| {
        json!({"gen_ai.system": provider, "gen_ai.request.model": "m",
        "input_tokens": 1000, "cache_read_tokens": 200})
    };
    for (span, input) in [
        (vercel("amazon-bedrock", "nova"), 1200),
        (vercel("vertex.anthropic.messages", "claude"), 1200),
        (vercel("google.vertex.chat", "gemini"), 1000),
        (vercel("openrouter.chat", "anthropic/claude"), 1000),
        (version_6, 1000),
        (plain("anthropic"), 1200),
        (plain("openai"), 1000),
    ] {
        assert_eq!(counts(span.clone()), Some([input, 0, 200, 0, 0]), "{span}");
    }
}

#[test]
fn geminis_thoughts_are_output() {
    let evidence = [
        ("gen_ai.usage.experimental.reasoning_tokens", 40),
        ("llm.usage.total_tokens", 1140),
    ];
    for (key, value) in evidence {
        let span = json!({"gen_ai.request.model": "gemini-2.5-pro", key: value,
            "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100});
        assert_eq!(counts(span), Some([1000, 140, 0, 0, 40]), "{key}");
    }
}

#[test]
fn every_shape_of_usage_reads_the_same_wherever_it_is_embedded() {
    let reasoning = [
        json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 200},
            "completion_tokens_details": {"reasoning_tokens": 40}}),
        // xAI leaves reasoning out of the completion.
        json!({"prompt_tokens": 1000, "completion_tokens": 60, "total_tokens": 1100,
            "prompt_tokens_details": {"cached_tokens": 200}, "completion_tokens_details": {"reasoning_tokens": 40}}),
        json!({"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": {"cached_tokens": 200},
            "output_tokens_details": {"reasoning_tokens": 40}}),
        json!({"promptTokenCount": 950, "toolUsePromptTokenCount": 50, "candidatesTokenCount": 60,
            "cachedContentTokenCount": 200, "thoughtsTokenCount": 40}),
        // ADK, with another provider's model behind it.
        json!({"prompt_token_count": 1000, "candidates_token_count": 100, "total_token_count": 1100,
            "cached_content_token_count": 200, "thoughts_token_count": 40}),
        json!({"input": 700, "input_audio": 100, "input_cache_read": 200, "output": 60, "output_reasoning": "40"}),
        json!({"input": 1000, "input_cache_read": 200, "output": 100, "output_reasoning": 40, "total": 1100}),
        json!({"input": 1000, "input_priority": 800, "input_priority_cache_read": 200, "output": 100,
            "output_priority": 60, "output_priority_reasoning": 40}),
    ];
    let writing = [
        json!({"input_tokens": 750, "output_tokens": 100, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 50}),
        json!({"inputTokens": 750, "outputTokens": 100, "cacheReadInputTokens": 200, "cacheWriteInputTokens": 50}),
        json!({"prompt_tokens": 1000, "completion_tokens": 100, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 50}),
        json!({"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"cache_read": 200,
            "cache_creation": 0, "ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 30}}),
        json!({"input": 750, "output": 100, "total": 850, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 50}),
    ];
    let reasoning = reasoning.map(|usage| (usage, [1000, 100, 200, 0, 40]));
    let writing = writing.map(|usage| (usage, [1000, 100, 200, 50, 0]));
    for (usage, right) in reasoning.into_iter().chain(writing) {
        for span in [
            json!({"langfuse.observation.usage_details": usage}),
            json!({"gcp.vertex.agent.llm_response": {"usage_metadata": usage}}),
            json!({"llm.model_name": "m", "output.value": {"usage": usage}}),
        ] {
            assert_eq!(counts(span.clone()), Some(right), "{span}");
        }
    }
}

#[test]
fn a_sum_over_several_calls_is_not_replaced_by_the_last_ones_usage() {
    let span = json!({"ai.usage.inputTokens": 3000, "ai.usage.outputTokens": 300,
        "ai.response.providerMetadata": {"anthropic": {"usage": {"input_tokens": 2000, "output_tokens": 200}}}});
    assert_eq!(counts(span), Some([3000, 300, 0, 0, 0]));
}

#[test]
fn broken_json_gives_no_usage_and_huge_counts_saturate() {
    let nested = "[".repeat(10_000);
    for broken in [
        r#"{"input": 5"#,
        "[]",
        "null",
        r#"{"input": -1}"#,
        r#"{"total": 5}"#,
        &nested,
    ] {
        let span = json!({"langfuse.observation.usage_details": broken, "gcp.vertex.agent.llm_response": broken});
        assert_eq!(counts(span), None);
    }
    let huge = json!({"input": 1e30, "input_audio": 1e30, "cache_read_input_tokens": 1e30});
    let span = json!({"langfuse.observation.usage_details": huge});
    assert_eq!(counts(span), Some([u32::MAX, 0, u32::MAX, 0, 0]));
}

#[test]
fn a_reply_from_litellms_cache_is_not_billed() {
    let call = derive(
        json!({"gen_ai.usage.input_tokens": 9, "litellm.cost.total": 1, "litellm.cache_hit": true}),
    );
    assert_eq!((call.usage, call.reported_cost), (None, None));
}

#[test]
fn the_cost_is_read_in_every_dialect() {
    for (span, cost) in [
        (
            json!({"llm.cost.total": 0.75, "llm.cost.prompt": 0.5}),
            Some(0.75),
        ),
        (
            json!({"llm.cost.prompt": 0.5, "llm.cost.completion": 0.25}),
            Some(0.75),
        ),
        (
            json!({"langfuse.observation.cost_details": {"input": 0.5, "total": 0.75}}),
            Some(0.75),
        ),
        (
            json!({"langfuse.observation.cost_details": {"input": 0.5, "output": 0.25}}),
            Some(0.75),
        ),
        (
            json!({"langfuse.observation.usage_details": {"prompt_tokens": 1, "cost": 0.75}}),
            Some(0.75),
        ),
        (
            json!({"gen_ai.request.model": "m", "hidden_params": {"response_cost": 0.75}}),
            Some(0.75),
        ),
        (
            json!({"ai.response.providerMetadata": {"gateway": {"cost": "0.75"}}}),
            Some(0.75),
        ),
        (
            json!({"name": "claude_code.llm_request", "cost_usd": 0.75}),
            Some(0.75),
        ),
        (
            json!({"gen_ai.usage.cost": 0, "gen_ai.usage.input_tokens": 1}),
            Some(0.0),
        ),
        (
            json!({"langfuse.observation.cost_details": {"total": 0}}),
            None,
        ),
        (
            json!({"gen_ai.usage.cost": -1, "operation.cost": "inf"}),
            None,
        ),
    ] {
        assert_eq!(derive(span.clone()).reported_cost, cost, "{span}");
    }
}

#[test]
fn a_response_id_is_one_that_the_provider_gave() {
    let usage = json!({"input_tokens": 1});
    let output = |value| json!({"llm.model_name": "m", "output.value": value});
    let langchain = |metadata| {
        output(json!({"generations": [[{"message": {"kwargs":
        {"id": "lc_run--1", "usage_metadata": usage, "response_metadata": metadata}}}]]}))
    };
    for (span, id) in [
        (output(json!({"id": "resp_1", "usage": usage})), "resp_1"),
        (output(json!({"id": "order-17"})), ""),
        (langchain(json!({"id": "chatcmpl-1"})), "chatcmpl-1"),
        (langchain(json!({})), ""),
        (json!({"gen_ai.response.id": "__fake_id__"}), ""),
        (json!({"ai.response.id": "aitxt-made-up"}), ""),
    ] {
        assert_eq!(derive(span.clone()).response_id, id, "{span}");
    }
}
