"""A LangChain agent, traced by LangSmith, OpenInference, OpenLLMetry or Langfuse."""

import os

import scenario as s
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI

provider = s.start_tracing(export="langfuse" not in s.WORDS)
config = {
    "configurable": {"thread_id": s.CONVERSATION},
    "metadata": {"user_id": s.USER},
}
if "langsmith" in s.WORDS or "openinference" in s.WORDS:
    # Under these two, the spans of Anthropic's own SDK would start traces of their own.
    os.environ["ANTHROPIC_OPEN_TELEMETRY"] = "false"
if "langsmith" in s.WORDS:
    os.environ |= {"LANGSMITH_TRACING": "true", "LANGSMITH_TRACING_MODE": "otel"}
elif "langfuse" in s.WORDS:
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    Langfuse(
        public_key="dummy",
        secret_key="dummy",
        base_url=s.MOCK,
        tracer_provider=provider,
    )
    config["callbacks"] = [CallbackHandler()]
    config["metadata"] = {
        "langfuse_user_id": s.USER,
        "langfuse_session_id": s.CONVERSATION,
    }
elif "openllmetry" in s.WORDS:
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument()
else:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()

if "anthropic" in s.WORDS:
    model = ChatAnthropic(model="claude-sonnet-4-5")
else:
    model = ChatOpenAI(model="gpt-5-mini", stream_usage=True)
agent = create_agent(model, [*s.TOOLS.values()], system_prompt=s.SYSTEM, name=s.AGENT)
question = {"messages": [{"role": "user", "content": s.QUESTION}]}
for _ in agent.stream(
    question, config, stream_mode="messages" if s.STREAM else "values"
):
    pass
wait_for_all_tracers()
