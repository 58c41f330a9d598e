"""The OpenAI Agents SDK, traced by OpenInference or by OpenTelemetry's own instrumentation."""

import asyncio

import agents
import scenario as s
from openinference.instrumentation import using_attributes


async def main() -> None:
    tools = [agents.function_tool(function) for function in s.TOOLS.values()]
    agent = agents.Agent(
        name=s.AGENT, model="gpt-5-mini", instructions=s.SYSTEM, tools=tools
    )
    config = agents.RunConfig(group_id=s.CONVERSATION)
    if s.STREAM:
        async for _ in agents.Runner.run_streamed(
            agent, s.QUESTION, run_config=config
        ).stream_events():
            pass
    else:
        await agents.Runner.run(agent, s.QUESTION, run_config=config)


s.start_tracing()
# The default processor uploads traces to OpenAI.
agents.set_trace_processors([])
if "openinference" in s.WORDS:
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    around = using_attributes(session_id=s.CONVERSATION, user_id=s.USER)
else:
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    around = s.agent_span()
OpenAIAgentsInstrumentor().instrument()
with around:
    asyncio.run(main())
