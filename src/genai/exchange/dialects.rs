//! Where each library puts what was said. To support another, add a row.

use Form::{Any, Numbered, OfTool, Plain, Tagged};
use Slot::{Calls, Conclusion, Context, Input, Instructions, Output, Reasoning, Reminders};

/// What an attribute or an event holds. An exchange has them in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Instructions,
    /// Text that a framework adds to the instructions.
    Reminders,
    Input,
    /// What was added since the last call. It may only repeat the input.
    Context,
    Reasoning,
    Output,
    Calls,
    /// A run's result. It may only repeat the last message.
    Conclusion,
}

/// How a value is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Messages in any shape that we know, and otherwise text or data.
    Any,
    /// A speaker's text or data, even where it looks like messages.
    Plain,
    /// What a tool took or gave. Only a tool's span prefers it to other forms.
    OfTool,
    /// Messages, as attributes whose keys start with the name and go on with a number.
    Numbered,
    /// See `tagged.rs`.
    Tagged,
}

pub struct Dialect {
    /// An attribute that must be there too, where the names are too common.
    pub mark: Option<&'static str>,
    /// A `*` in a name stands for any text.
    pub sources: &'static [(Slot, Form, &'static str)],
}

const fn dialect(sources: &'static [(Slot, Form, &'static str)]) -> Dialect {
    let mark = None;
    Dialect { mark, sources }
}

/// The operations whose input is by a user, and whose output by an assistant. The last are Mastra's.
#[rustfmt::skip]
pub const SPOKEN: &[&str] = &[
    "chat", "text_completion", "generate_content", "invoke_agent",
    "model_generation", "model_step", "agent_step",
];
/// The operations that take and give data, although they may name a model.
pub const UNSPOKEN: &[&str] = &["execute_tool", "embeddings", "retrieval"];

/// Senders repeat a slot in several dialects, so the first dialect that has it wins. Within one, the
/// fullest source does: OpenInference's numbered keys may lack a refusal or be cut at the SDK's limit.
#[rustfmt::skip]
pub const DIALECTS: &[Dialect] = &[
    // OpenTelemetry, and with it Strands, LiteLLM, the AI SDK 7 and the OpenAI Agents SDK.
    dialect(&[
        (Instructions, Any, "gen_ai.system_instructions"),
        (Input, Any, "gen_ai.input.messages"), (Output, Any, "gen_ai.output.messages"),
        (Input, OfTool, "gen_ai.tool.call.arguments"), (Output, OfTool, "gen_ai.tool.call.result"),
    ]),
    // OpenInference
    dialect(&[
        (Input, Numbered, "llm.input_messages."), (Output, Numbered, "llm.output_messages."),
        (Input, Numbered, "llm.prompts."), (Output, Numbered, "llm.choices."),
        (Input, Any, "input.value"), (Output, Any, "output.value"),
    ]),
    // OpenTelemetry's first names, which OpenLLMetry, LiteLLM and LangSmith took up.
    dialect(&[
        (Input, Numbered, "gen_ai.prompt."), (Output, Numbered, "gen_ai.completion."),
        (Input, Any, "gen_ai.prompt"), (Output, Any, "gen_ai.completion"),
    ]),
    // The AI SDK up to 6, and its legacy integration since.
    dialect(&[
        (Input, Any, "ai.prompt.messages"), (Input, Any, "ai.prompt"),
        (Reasoning, Plain, "ai.response.reasoning"),
        (Output, Plain, "ai.response.text"), (Output, Plain, "ai.response.object"),
        (Output, Plain, "ai.result.text"), (Output, Plain, "ai.result.object"),
        (Calls, Any, "ai.response.toolCalls"), (Calls, Any, "ai.result.toolCalls"),
        (Input, OfTool, "ai.toolCall.args"), (Output, OfTool, "ai.toolCall.result"),
    ]),
    // Google ADK
    dialect(&[
        (Input, Any, "gcp.vertex.agent.llm_request"), (Input, Any, "gcp.vertex.agent.data"),
        (Output, Any, "gcp.vertex.agent.llm_response"),
        (Input, OfTool, "gcp.vertex.agent.tool_call_args"),
        (Output, OfTool, "gcp.vertex.agent.tool_response"),
    ]),
    // OpenLLMetry's decorators
    dialect(&[(Input, Any, "traceloop.entity.input"), (Output, Any, "traceloop.entity.output")]),
    // Langfuse
    dialect(&[(Input, Any, "langfuse.observation.input"), (Output, Any, "langfuse.observation.output")]),
    dialect(&[(Input, Any, "langfuse.trace.input"), (Output, Any, "langfuse.trace.output")]),
    // Mastra
    dialect(&[(Input, Any, "mastra.*.input"), (Output, Any, "mastra.*.output")]),
    // Pydantic AI, and the names of its first versions.
    dialect(&[(Input, Any, "pydantic_ai.all_messages"), (Conclusion, Plain, "final_result")]),
    Dialect { mark: Some("logfire.json_schema"), sources: &[
        (Input, Any, "all_messages_events"), (Input, Any, "events"),
        (Input, OfTool, "tool_arguments"), (Output, OfTool, "tool_response"),
    ] },
    // Strands' agents, before they had an event for it.
    Dialect { mark: Some("gen_ai.agent.name"), sources: &[(Instructions, Plain, "system_prompt")] },
    // Claude Code
    dialect(&[
        (Instructions, Plain, "system_prompt_preview"), (Reminders, Plain, "system_reminders"),
        (Input, Plain, "user_prompt"), (Input, Tagged, "tool_input"), (Context, Tagged, "new_context"),
        (Output, Plain, "response.model_output"),
    ]),
];

/// What an event's body, or else its attributes, are.
#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    /// One message, by this speaker unless it names another.
    Message(&'static str),
    /// This member is read like an attribute of the form [`Form::Any`].
    Member(&'static str),
    /// What a tool gave.
    Data,
}

/// Events that are read where no attribute has their slot. The attributes of any other event count
/// as the record's own, which covers `gen_ai.client.inference.operation.details`.
#[rustfmt::skip]
pub const EVENTS: &[(&str, Slot, Body)] = &[
    ("gen_ai.system.message", Instructions, Body::Message("system")),
    ("gen_ai.user.message", Input, Body::Message("user")),
    ("gen_ai.assistant.message", Input, Body::Message("assistant")),
    ("gen_ai.tool.message", Input, Body::Message("tool")),
    ("gen_ai.choice", Output, Body::Message("assistant")),
    ("gen_ai.content.prompt", Input, Body::Message("user")),
    ("gen_ai.content.completion", Output, Body::Message("assistant")),
    // Claude Code
    ("tool.output", Output, Body::Data),
    ("claude_code.user_prompt", Input, Body::Member("prompt")),
    ("claude_code.assistant_response", Output, Body::Member("response")),
    ("claude_code.api_request_body", Input, Body::Member("body")),
    ("claude_code.api_response_body", Output, Body::Member("body")),
];

/// The attributes of an event that hold all of its message, or all the messages of its side.
pub const EVENT_CONTENTS: &[&str] = &["gen_ai.event.content", "gen_ai.prompt", "gen_ai.completion"];
/// The attributes of an event that are no part of its message.
pub const EVENT_LABELS: &[&str] = &["event.name", "gen_ai.system", "gen_ai.provider.name"];
