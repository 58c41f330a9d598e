//! A conversation in the attributes of OpenTelemetry, OpenInference and the AI SDK.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use serde_json::{Value, json};

use crate::common::harness::otlp::{Any, attribute, text};
use crate::common::workload::int;

const MODEL: &str = "large-2";

#[derive(Clone, Copy)]
pub enum Dialect {
    OpenTelemetry,
    OpenInference,
    AiSdk,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::OpenTelemetry, Self::OpenInference, Self::AiSdk];
}

pub struct App {
    pub dialect: Dialect,
    pub system: String,
    pub tools: Vec<Tool>,
}

pub struct Tool {
    pub name: String,
    pub description: String,
}

#[derive(Clone)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub query: String,
}

pub enum Message {
    /// Text, and perhaps a picture in Base64.
    User(String, Option<String>),
    Call(ToolCall),
    Result(ToolCall, String),
    Answer(String),
}

impl Tool {
    fn definition(&self) -> Value {
        let parameters = json!({"type": "object", "properties": {"query": {"type": "string"}}});
        json!({"type": "function", "name": self.name, "description": self.description, "parameters": parameters})
    }
}

impl ToolCall {
    fn arguments(&self) -> Value {
        json!({"query": self.query})
    }
}

impl Message {
    fn role(&self) -> &'static str {
        match self {
            Self::User(..) => "user",
            Self::Call(_) | Self::Answer(_) => "assistant",
            Self::Result(..) => "tool",
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::User(text, _) | Self::Result(_, text) | Self::Answer(text) => text,
            Self::Call(call) => &call.query,
        }
    }

    fn in_opentelemetry(&self) -> Value {
        let mut parts = vec![match self {
            Self::Call(call) => {
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments()})
            }
            Self::Result(call, result) => {
                json!({"type": "tool_call_response", "id": call.id, "response": result})
            }
            _ => json!({"type": "text", "content": self.text()}),
        }];
        if let Self::User(_, Some(image)) = self {
            parts.push(json!({"type": "blob", "modality": "image", "content": image}));
        }
        json!({"role": self.role(), "parts": parts})
    }

    fn in_ai_sdk(&self) -> Value {
        let mut content = vec![match self {
            Self::Call(call) => {
                json!({"type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": call.arguments()})
            }
            Self::Result(call, result) => {
                let output = json!({"type": "text", "value": result});
                json!({"type": "tool-result", "toolCallId": call.id, "toolName": call.name, "output": output})
            }
            _ => json!({"type": "text", "text": self.text()}),
        }];
        if let Self::User(_, Some(image)) = self {
            content.push(json!({"type": "file", "mediaType": "image/jpeg", "data": image}));
        }
        json!({"role": self.role(), "content": content})
    }

    /// As in a request to OpenAI. A picture is left to [`Self::flattened`], so that it is sent once.
    fn in_request(&self) -> Value {
        match self {
            Self::Call(call) => {
                let function =
                    json!({"name": call.name, "arguments": call.arguments().to_string()});
                json!({"role": "assistant", "tool_calls": [{"id": call.id, "function": function}]})
            }
            Self::Result(call, result) => {
                json!({"role": "tool", "tool_call_id": call.id, "content": result})
            }
            _ => json!({"role": self.role(), "content": self.text()}),
        }
    }

    fn flattened(&self, prefix: &str) -> Vec<KeyValue> {
        let field = |name: &str, value: &str| text(&format!("{prefix}.message.{name}"), value);
        let mut fields = vec![field("role", self.role())];
        match self {
            Self::Call(call) => fields.extend([
                field("tool_calls.0.tool_call.id", &call.id),
                field("tool_calls.0.tool_call.function.name", &call.name),
                field(
                    "tool_calls.0.tool_call.function.arguments",
                    &call.arguments().to_string(),
                ),
            ]),
            _ => fields.push(field("content", self.text())),
        }
        if let Self::User(_, Some(image)) = self {
            let url = format!("data:image/jpeg;base64,{image}");
            fields.push(field("contents.0.message_content.image.image.url", &url));
        }
        fields
    }
}

fn list(values: impl Iterator<Item = Value>) -> String {
    Value::from_iter(values).to_string()
}

impl App {
    pub fn of_call(&self, thread: &str, history: &[Message], reply: &Message) -> Vec<KeyValue> {
        let said: usize = history.iter().map(|message| message.text().len()).sum();
        let tokens = [self.system.len() + said, reply.text().len()].map(|bytes| bytes as i64 / 4);
        let tools = self.tools.iter().map(Tool::definition);
        let system = json!({"role": "system", "content": self.system});
        match self.dialect {
            Dialect::OpenTelemetry => vec![
                text("gen_ai.operation.name", "chat"),
                text("gen_ai.request.model", MODEL),
                text("gen_ai.conversation.id", thread),
                text(
                    "gen_ai.system_instructions",
                    json!([{"type": "text", "content": self.system}]).to_string(),
                ),
                text("gen_ai.tool.definitions", list(tools)),
                text(
                    "gen_ai.input.messages",
                    list(history.iter().map(Message::in_opentelemetry)),
                ),
                text(
                    "gen_ai.output.messages",
                    json!([reply.in_opentelemetry()]).to_string(),
                ),
                int("gen_ai.usage.input_tokens", tokens[0]),
                int("gen_ai.usage.output_tokens", tokens[1]),
            ],
            Dialect::OpenInference => {
                let mut messages = vec![system];
                messages.extend(history.iter().map(Message::in_request));
                let tools = Vec::from_iter(tools);
                let request = json!({"model": MODEL, "messages": messages, "tools": tools});
                let mut all = vec![
                    text("openinference.span.kind", "LLM"),
                    text("llm.model_name", MODEL),
                    text("session.id", thread),
                    text("input.value", request.to_string()),
                    text("output.value", reply.in_request().to_string()),
                    int("llm.token_count.prompt", tokens[0]),
                    int("llm.token_count.completion", tokens[1]),
                    text("llm.input_messages.0.message.role", "system"),
                    text("llm.input_messages.0.message.content", &self.system),
                ];
                for (number, message) in (1..).zip(history) {
                    all.extend(message.flattened(&format!("llm.input_messages.{number}")));
                }
                for (number, tool) in tools.iter().enumerate() {
                    let key = format!("llm.tools.{number}.tool.json_schema");
                    all.push(text(&key, tool.to_string()));
                }
                all.extend(reply.flattened("llm.output_messages.0"));
                all
            }
            Dialect::AiSdk => {
                let messages = history.iter().map(Message::in_ai_sdk);
                let values = tools.map(|tool| AnyValue {
                    value: Some(Any::StringValue(tool.to_string())),
                });
                let values = values.collect();
                vec![
                    text("ai.operationId", "ai.generateText.doGenerate"),
                    text("ai.model.id", MODEL),
                    text("ai.telemetry.metadata.threadId", thread),
                    text(
                        "ai.prompt.messages",
                        list(std::iter::once(system).chain(messages)),
                    ),
                    attribute("ai.prompt.tools", Any::ArrayValue(ArrayValue { values })),
                    text("ai.response.text", reply.text()),
                    int("ai.usage.promptTokens", tokens[0]),
                    int("ai.usage.completionTokens", tokens[1]),
                ]
            }
        }
    }

    pub fn of_tool(&self, call: &ToolCall, result: &str) -> Vec<KeyValue> {
        let keys = match self.dialect {
            Dialect::OpenTelemetry => [
                "gen_ai.tool.name",
                "gen_ai.tool.call.arguments",
                "gen_ai.tool.call.result",
            ],
            Dialect::OpenInference => ["tool.name", "input.value", "output.value"],
            Dialect::AiSdk => ["ai.toolCall.name", "ai.toolCall.args", "ai.toolCall.result"],
        };
        vec![
            text(keys[0], &call.name),
            text(keys[1], call.arguments().to_string()),
            text(keys[2], result),
        ]
    }

    pub fn of_turn(&self, thread: &str, answer: &str) -> Vec<KeyValue> {
        match self.dialect {
            Dialect::OpenTelemetry => vec![
                text("gen_ai.operation.name", "invoke_agent"),
                text("gen_ai.conversation.id", thread),
            ],
            Dialect::OpenInference => vec![
                text("openinference.span.kind", "AGENT"),
                text("session.id", thread),
                text("output.value", answer),
            ],
            Dialect::AiSdk => vec![
                text("ai.operationId", "ai.generateText"),
                text("ai.telemetry.metadata.threadId", thread),
                text("ai.response.text", answer),
            ],
        }
    }
}
