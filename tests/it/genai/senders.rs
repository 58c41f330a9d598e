//! Every recording of a real library, and every reduced bug report, gives its right figures.

use serde_json::{Value, json};

use crate::harness::Server;
use crate::harness::otlp::spans_of;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");

const GPT: &str = "gpt-5-mini-2025-08-07";
const CLAUDE: &str = "claude-sonnet-4-5-20250929";
const CLAUDE_ON_AWS: &str = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const GEMINI: &str = "gemini-2.5-flash";

/// The mock's cache reads, cache writes and reasoning, as far as a library passes them on.
type Parts = [u32; 3];
const READ_WRITE: Parts = [768, 300, 0];
const READ_REASON: Parts = [768, 0, 120];
const READ: Parts = [768, 0, 0];
const NO_PARTS: Parts = [0; 3];

/// Each is three calls with 6,000 tokens in and 600 out: its name, provider, model and parts.
#[rustfmt::skip]
const RECORDINGS: &[(&str, &str, &str, Parts)] = &[
    ("adk-gemini", "gcp.gemini", GEMINI, READ_REASON),
    ("adk-gemini-stream", "gcp.gemini", GEMINI, READ_REASON),
    ("adk1-gemini", "gcp.gen_ai", GEMINI, READ_REASON),
    ("adk1.40-gemini-stream", "gcp.gemini", GEMINI, READ_REASON),
    ("claude-code-early-stream", "anthropic", "claude-sonnet-4-5", READ_WRITE),
    ("claude-code-stream", "anthropic", CLAUDE, READ_WRITE),
    ("langfuse-langchain-anthropic", "anthropic", CLAUDE, READ_WRITE),
    ("langfuse-langchain-openai-stream", "openai", "gpt-5-mini", READ_REASON),
    ("langfuse-openai", "", GPT, READ_REASON),
    ("langsmith-anthropic-stream", "anthropic", "claude-sonnet-4-5", READ_WRITE),
    ("langsmith-openai", "openai", "gpt-5-mini", READ_REASON),
    ("litellm-anthropic", "anthropic", CLAUDE, READ_WRITE),
    ("litellm-openai-stream", "openai", "gpt-5-mini", READ_REASON),
    ("litellm-v2-anthropic-stream", "anthropic", "claude-sonnet-4-5", READ_WRITE),
    ("openai-v2-default", "openai", GPT, NO_PARTS),
    ("openai-v2-span-only", "openai", GPT, NO_PARTS),
    ("openinference-agents-openai-stream", "openai", GPT, READ_REASON),
    ("openinference-bedrock", "aws.bedrock", CLAUDE_ON_AWS, READ_WRITE),
    ("openinference-langchain-anthropic-stream", "anthropic", "claude-sonnet-4-5", READ_WRITE),
    ("openinference-openai", "openai", GPT, READ_REASON),
    ("openllmetry-anthropic", "anthropic", CLAUDE, READ_WRITE),
    ("openllmetry-bedrock", "aws.bedrock", "claude-sonnet-4-5-20250929-v1:0", READ_WRITE),
    ("openllmetry-langchain-anthropic", "anthropic", CLAUDE, READ_WRITE),
    ("openllmetry-openai", "openai", GPT, READ_REASON),
    ("otel-agents-openai", "openai", GPT, NO_PARTS),
    ("pydantic-ai-openai", "openai", GPT, READ_REASON),
    ("strands-bedrock-stream", "aws.bedrock", CLAUDE_ON_AWS, READ_WRITE),
    ("strands-openai-stream", "openai", "gpt-5-mini", READ),
    ("vercel-ai-legacy-openai", "openai", GPT, READ_REASON),
    ("vercel-ai-openai", "openai", GPT, READ),
    ("vercel-ai5-anthropic", "anthropic", CLAUDE, READ_WRITE),
    ("vercel-ai5-anthropic-stream", "anthropic", CLAUDE, READ_WRITE),
    ("vercel-ai5-bedrock-stream", "aws.bedrock", CLAUDE_ON_AWS, READ_WRITE),
    ("vercel-ai5-gemini", "gcp.gemini", GEMINI, READ_REASON),
    ("vercel-ai5-openai-stream", "openai", GPT, READ_REASON),
    ("vercel-ai6-anthropic-stream", "anthropic", CLAUDE, READ_WRITE),
    ("vercel-ai6-openai", "openai", GPT, READ_REASON),
    ("vercel-ai7-anthropic-stream", "anthropic", CLAUDE, READ_WRITE),
];

/// The agent, the user and the conversation, as far as the library's spans name them.
fn charged_to(sender: &str) -> Value {
    let conversation = format!("conv-{sender}");
    if sender.starts_with("claude-code") {
        return json!(["", "42".repeat(32), "42424242-4242-4242-8242-424242424242"]);
    }
    if sender.starts_with("adk-") || sender == "adk1-gemini" {
        return json!(["support", "", conversation]);
    }
    json!(["support", "user-42", conversation])
}

/// Libraries that trace only model calls have none.
fn tools(sender: &str) -> &'static [&'static str] {
    let models_only = [
        "litellm",
        "openai-v2",
        "openinference-bedrock",
        "openllmetry-bedrock",
    ];
    if models_only.iter().any(|start| sender.starts_with(start)) {
        return &[];
    }
    match sender {
        "claude-code-early-stream" => &["mcp__shop__get_order", "mcp__shop__track_parcel"],
        _ => &["get_order", "track_parcel"],
    }
}

async fn tools_run(server: &Server, trace_id: &str) -> Value {
    let trace = server.json(&format!("/api/v1/traces/{trace_id}")).await;
    let steps = trace["spans"]
        .as_array()
        .unwrap()
        .iter()
        .map(|span| &span["genAi"]);
    let tools = steps.filter(|step| step["operation"] == "execute_tool");
    tools.map(|step| step["tool"].clone()).collect()
}

fn pick(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

const COUNTS: &str =
    "callCount inputTokens outputTokens cacheReadTokens cacheWriteTokens reasoningTokens";

async fn usage(server: &Server, service: &str) -> Value {
    let query = "from=2026-01-01T00:00:00Z&groupBy=provider,model,agent,user,thread";
    server
        .json(&format!("/api/v1/usage?service={service}&{query}"))
        .await
}

#[tokio::test]
async fn every_recording_gives_the_figures_of_the_mock_model() {
    let server = Server::start().await;
    let files = Vec::from_iter(
        RECORDINGS
            .iter()
            .map(|row| format!("{DATA}/senders/{}-traces.pb", row.0)),
    );
    let mut import = vec!["import"];
    import.extend(files.iter().map(String::as_str));
    server.cli(&import).await;

    let mut wrong = String::new();
    for (sender, provider, model, [read, written, reasoning]) in RECORDINGS {
        let usage = usage(&server, sender).await;
        let page = server
            .json(&format!("/api/v1/traces?service={sender}"))
            .await;
        let each = |list: &Value, names| -> Value {
            list.as_array()
                .unwrap()
                .iter()
                .map(|item| pick(item, names))
                .collect()
        };
        let found = json!([
            pick(&usage["total"], COUNTS),
            usage["total"]["unpricedCallCount"],
            each(&usage["groups"], "provider model"),
            each(&usage["groups"], "agent userId threadId"),
            each(&page["traces"], "inputTokens outputTokens errorCount"),
            tools_run(&server, page["traces"][0]["traceId"].as_str().unwrap()).await,
        ]);
        let right = json!([
            [3, 6000, 600, read, written, reasoning],
            0,
            [[provider, model]],
            [charged_to(sender)],
            [[6000, 600, 0]],
            tools(sender),
        ]);
        if found != right {
            wrong += &format!("{sender}\n  gave  {found}\n  right {right}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn every_recording_has_its_row() {
    for file in std::fs::read_dir(format!("{DATA}/senders")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if let Some(sender) = name.strip_suffix("-traces.pb") {
            assert!(RECORDINGS.iter().any(|row| row.0 == sender), "{sender}");
        }
    }
}

#[tokio::test]
async fn tokens_are_right_in_any_shape_and_whichever_way_the_sender_counts() {
    let server = Server::start().await;
    let reports = [
        (
            "02-langfuse-usage-in-openai-shape",
            [2, 1700, 120, 1000, 0, 30],
        ),
        ("04-cache-read-outside-input", [1, 5000, 100, 2000, 0, 0]),
        ("06-flat-token-names", [1, 9712, 240, 9000, 700, 0]),
    ];
    for (name, right) in reports {
        import_report(&server, name).await;
        let usage = usage(&server, &format!("case{}", &name[..2])).await;
        assert_eq!(pick(&usage["total"], COUNTS), json!(right), "{name}");
    }
}

async fn import_report(server: &Server, name: &str) {
    server
        .cli(&["import", &format!("{DATA}/reports/{name}.json")])
        .await;
}

#[tokio::test]
async fn an_error_that_only_the_attributes_mark_counts_and_the_span_comes_back_as_sent() {
    let server = Server::start().await;
    import_report(&server, "11-langfuse-error-level").await;
    let id = "ca5e1100000000000000000000000001";

    let found = server
        .json("/api/v1/traces?service=case11&status=error")
        .await;
    assert_eq!(found["traces"][0]["traceId"], id);
    assert_eq!(found["traces"][0]["errorCount"], 1);
    assert_eq!(server.sql("SELECT status FROM spans").await, "error");
    let shown = &server.json(&format!("/api/v1/traces/{id}")).await["spans"][0];
    assert_eq!(
        json!([shown["status"], shown["statusMessage"]]),
        json!(["error", "the restaurant is closed"])
    );

    let sent = spans_of(server.traces_data(id).await).remove(0).status;
    assert_eq!(sent.unwrap_or_default(), Default::default());
}
