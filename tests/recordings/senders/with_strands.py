"""AWS Strands Agents, with its own tracing."""

import scenario as s
from strands import Agent, tool
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel

s.start_tracing()
if "bedrock" in s.WORDS:
    model = BedrockModel(
        model_id=s.BEDROCK_MODEL, endpoint_url=s.MOCK, streaming=s.STREAM
    )
else:
    model = OpenAIModel(model_id="gpt-5-mini")
Agent(
    name=s.AGENT,
    model=model,
    system_prompt=s.SYSTEM,
    tools=[tool(function) for function in s.TOOLS.values()],
    trace_attributes={"session.id": s.CONVERSATION, "user.id": s.USER},
    callback_handler=None,
)(s.QUESTION)
