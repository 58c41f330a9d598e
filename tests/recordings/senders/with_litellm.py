"""LiteLLM's SDK, with its `otel` callback."""

import asyncio
import json
import os

import litellm
import scenario as s
from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

MODEL = "anthropic/claude-sonnet-4-5" if "anthropic" in s.WORDS else "openai/gpt-5-mini"
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in s.SCHEMAS.items()
]


async def ask(messages: list[dict]) -> litellm.Message:
    options = (
        {"stream": True, "stream_options": {"include_usage": True}} if s.STREAM else {}
    )
    reply = await litellm.acompletion(
        MODEL, messages, tools=TOOLS, user=s.USER, **options
    )
    if s.STREAM:
        reply = litellm.stream_chunk_builder([chunk async for chunk in reply])
    # The callback runs in the background.
    await asyncio.sleep(1)
    await GLOBAL_LOGGING_WORKER.flush()
    return reply.choices[0].message


async def main() -> None:
    messages = [
        {"role": "system", "content": s.SYSTEM},
        {"role": "user", "content": s.QUESTION},
    ]
    with s.agent_span():
        while (message := await ask(messages)).tool_calls:
            [call] = message.tool_calls
            result = s.TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append(message.model_dump(exclude_none=True))
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )


s.start_tracing()
if "v2" in s.WORDS:
    os.environ["LITELLM_OTEL_V2"] = "true"
    os.environ["OTEL_SERVICE_NAME"] = s.NAME
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = s.MOCK
    os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
else:
    # Otherwise each call is written over the last, on the app's own span.
    os.environ["USE_OTEL_LITELLM_REQUEST_SPAN"] = "true"
litellm.telemetry = False
litellm.callbacks = ["otel"]
asyncio.run(main())
