"""What every Python sender shares: its settings, the two tools, and the exporter."""

import os
from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

NAME, MOCK = os.environ["RECORDING"], os.environ["MOCK_URL"]
# The words of a recording's name choose the instrumentation, the API and streaming.
WORDS = NAME.split("-")
STREAM = "stream" in WORDS
AGENT, USER, CONVERSATION = "support", "user-42", f"conv-{NAME}"
SYSTEM, QUESTION = "You are a support agent.", "Where is my order A-17?"
BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def get_order(order_id: str) -> dict[str, str]:
    """Look up an order."""
    return {"order": order_id, "tracking": "ZX9"}


def track_parcel(tracking: str) -> str:
    """Track a parcel."""
    return "In transit, due Tuesday"


TOOLS = {"get_order": get_order, "track_parcel": track_parcel}
SCHEMAS = {
    name: {"type": "object", "properties": {argument: {"type": "string"}}}
    for name, argument in [("get_order", "order_id"), ("track_parcel", "tracking")]
}


def start_tracing(export: bool = True) -> TracerProvider:
    provider = TracerProvider(resource=Resource({"service.name": NAME}))
    if export:
        provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(f"{MOCK}/v1/traces"))
        )
    trace.set_tracer_provider(provider)
    return provider


def agent_span() -> AbstractContextManager[trace.Span]:
    """For a library that has no agents, as an app would write it."""
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": AGENT,
        "gen_ai.conversation.id": CONVERSATION,
        "user.id": USER,
    }
    return trace.get_tracer("app").start_as_current_span(
        f"invoke_agent {AGENT}", attributes=attributes
    )
