"""OpenTelemetry's instrumentation for OpenAI, with each call's messages in one log event."""

import json
import os

import openai
import scenario as s
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "event_only"
logs = LoggerProvider(resource=s.start_tracing().resource)
logs.add_log_record_processor(
    BatchLogRecordProcessor(OTLPLogExporter(f"{s.MOCK}/v1/logs"))
)
OpenAIInstrumentor().instrument(logger_provider=logs)

messages = [
    {"role": "system", "content": s.SYSTEM},
    {"role": "user", "content": s.QUESTION},
]
with s.agent_span():
    while True:
        reply = openai.chat.completions.create(model="gpt-5-mini", messages=messages)
        message = reply.choices[0].message
        if not message.tool_calls:
            break
        [call] = message.tool_calls
        result = s.TOOLS[call.function.name](**json.loads(call.function.arguments))
        messages.append(message.model_dump(exclude_none=True))
        messages.append(
            {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
        )
