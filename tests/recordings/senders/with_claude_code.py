"""Claude Code, as its Agent SDK runs it, with its own telemetry."""

import asyncio
import json

import claude_agent_sdk as sdk
import scenario as s

SETTINGS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_TRACES_EXPORT_INTERVAL": "200",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_EXPORTER_OTLP_ENDPOINT": s.MOCK,
    "OTEL_SERVICE_NAME": s.NAME,
    "OTEL_LOG_USER_PROMPTS": "1",
    "OTEL_LOG_TOOL_DETAILS": "1",
    "NO_PROXY": "127.0.0.1",
}
if "stream" not in s.WORDS:
    SETTINGS |= {
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORT_INTERVAL": "200",
        "OTEL_LOG_ASSISTANT_RESPONSES": "1",
        "OTEL_METRICS_EXPORTER": "otlp",
    }
if "events" in s.WORDS:
    del (
        SETTINGS["CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"],
        SETTINGS["OTEL_TRACES_EXPORTER"],
    )


def as_tool(name: str) -> sdk.SdkMcpTool:
    async def call(arguments: dict[str, str]) -> dict[str, object]:
        text = json.dumps(s.TOOLS[name](**arguments))
        return {"content": [{"type": "text", "text": text}]}

    return sdk.tool(name, s.TOOLS[name].__doc__, s.SCHEMAS[name])(call)


async def main() -> None:
    shop = sdk.create_sdk_mcp_server("shop", tools=[*map(as_tool, s.TOOLS)])
    options = sdk.ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        system_prompt=s.SYSTEM,
        tools=[],
        mcp_servers={"shop": shop},
        allowed_tools=[f"mcp__shop__{name}" for name in s.TOOLS],
        env=SETTINGS,
        session_id="42424242-4242-4242-8242-424242424242",
    )
    async with sdk.ClaudeSDKClient(options) as client:
        await client.query(s.QUESTION)
        async for _ in client.receive_response():
            pass
        # The spans are exported in the background.
        await asyncio.sleep(2)


# Claude Code would make up a user id.
with open(".claude.json", "x") as settings:
    json.dump({"userID": "42" * 32}, settings)
asyncio.run(main())
