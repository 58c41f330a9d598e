"""Bedrock's Converse API, traced by OpenLLMetry or OpenInference."""

import json

import boto3
import scenario as s

s.start_tracing()
if "openinference" in s.WORDS:
    from openinference.instrumentation.bedrock import BedrockInstrumentor
else:
    from opentelemetry.instrumentation.bedrock import BedrockInstrumentor
BedrockInstrumentor().instrument()

client = boto3.client("bedrock-runtime", endpoint_url=s.MOCK)
tools = [
    {"toolSpec": {"name": name, "inputSchema": {"json": schema}}}
    for name, schema in s.SCHEMAS.items()
]
request = {
    "modelId": s.BEDROCK_MODEL,
    "system": [{"text": s.SYSTEM}],
    "toolConfig": {"tools": tools},
}
messages = [{"role": "user", "content": [{"text": s.QUESTION}]}]
with s.agent_span():
    while True:
        message = client.converse(messages=messages, **request)["output"]["message"]
        if not (use := message["content"][0].get("toolUse")):
            break
        content = [{"text": json.dumps(s.TOOLS[use["name"]](**use["input"]))}]
        result = {"toolResult": {"toolUseId": use["toolUseId"], "content": content}}
        messages += [message, {"role": "user", "content": [result]}]
