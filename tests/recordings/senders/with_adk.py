"""Google's Agent Development Kit, with its own tracing."""

import asyncio

import scenario as s
from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types


async def main() -> None:
    agent = Agent(
        name=s.AGENT,
        model="gemini-2.5-flash",
        instruction=s.SYSTEM,
        tools=[*s.TOOLS.values()],
    )
    runner = InMemoryRunner(agent, app_name="shop")
    ids = {"user_id": s.USER, "session_id": s.CONVERSATION}
    await runner.session_service.create_session(app_name="shop", **ids)
    config = RunConfig(
        streaming_mode=StreamingMode.SSE if s.STREAM else StreamingMode.NONE
    )
    question = types.Content(role="user", parts=[types.Part(text=s.QUESTION)])
    async for _ in runner.run_async(new_message=question, run_config=config, **ids):
        pass


s.start_tracing()
asyncio.run(main())
