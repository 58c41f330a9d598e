"""Records real libraries against the mock, into tests/data. See docs/libraries.md.

Usage: python3 tests/recordings/record.py [NAME...]. It needs uv, and npm.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from mock_model import Mock

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PYTHON_OTEL = "opentelemetry-sdk==1.45.2 opentelemetry-exporter-otlp-proto-http==1.45.2"
NODE_OTEL = (
    "@opentelemetry/sdk-trace-node@2.12.2 @opentelemetry/resources@2.12.2"
    " @opentelemetry/exporter-trace-otlp-proto@0.223.3"
)


@dataclass
class Library:
    script: str
    packages: str
    recordings: str
    otel: str = PYTHON_OTEL


LIBRARIES = {
    "adk": Library("with_adk.py", "google-adk==2.17.1", "adk-gemini adk-gemini-stream"),
    # ADK 1 requires an older OpenTelemetry, and brings it along.
    "adk1": Library("with_adk.py", "google-adk==1.22.1", "adk1-gemini", otel=""),
    "adk1.40": Library(
        "with_adk.py", "google-adk==1.40.0", "adk1.40-gemini-stream", otel=""
    ),
    "strands": Library(
        "with_strands.py",
        "strands-agents[openai]==1.70.0",
        "strands-bedrock-stream strands-openai-stream",
    ),
    "langchain": Library(
        "with_langchain.py",
        "langchain==1.7.1 langchain-openai==1.8.11 langchain-anthropic==1.9.3 langsmith==0.18.3"
        " langfuse==5.3.0 openinference-instrumentation-langchain==0.1.90"
        " opentelemetry-instrumentation-langchain==0.62.4",
        "langsmith-openai langsmith-anthropic-stream"
        " langfuse-langchain-openai-stream langfuse-langchain-anthropic"
        " openinference-langchain-anthropic-stream openllmetry-langchain-anthropic",
    ),
    "litellm": Library(
        "with_litellm.py",
        "litellm==1.114.2",
        "litellm-anthropic litellm-openai-stream litellm-v2-anthropic-stream",
    ),
    "agents": Library(
        "with_agents.py",
        "openai-agents==0.28.0 openinference-instrumentation-openai-agents==2.6.0"
        " opentelemetry-instrumentation-openai-agents-v2==0.1.0",
        "openinference-agents-openai-stream otel-agents-openai",
    ),
    "boto3": Library(
        "with_boto3.py",
        "boto3==1.45.8 openinference-instrumentation-bedrock==0.1.61"
        " opentelemetry-instrumentation-bedrock==0.62.4",
        "openinference-bedrock openllmetry-bedrock",
    ),
    "ai5": Library(
        "with_ai_sdk.mjs",
        "ai@5.0.299 zod@3.25.76 @ai-sdk/openai@2.0.140 @ai-sdk/anthropic@2.0.117"
        " @ai-sdk/google@2.0.108 @ai-sdk/amazon-bedrock@3.0.143",
        "vercel-ai5-anthropic vercel-ai5-anthropic-stream vercel-ai5-openai-stream"
        " vercel-ai5-gemini vercel-ai5-bedrock-stream",
    ),
    "ai6": Library(
        "with_ai_sdk.mjs",
        "ai@6.0.347 zod@4.6.7 @ai-sdk/openai@3.0.141 @ai-sdk/anthropic@3.0.146",
        "vercel-ai6-anthropic-stream vercel-ai6-openai",
    ),
    "ai7": Library(
        "with_ai_sdk.mjs",
        "ai@7.1.5 zod@4.6.7 @ai-sdk/otel@1.0.185 @ai-sdk/anthropic@4.0.119",
        "vercel-ai7-anthropic-stream",
    ),
    "claude-code": Library(
        "with_claude_code.py",
        "claude-agent-sdk==0.2.205",
        "claude-code-stream claude-code-signals claude-code-events",
    ),
    "claude-code-early": Library(
        "with_claude_code.py",
        "claude-agent-sdk==0.1.58 mcp==1.30.0",
        "claude-code-early-stream claude-code-early-signals",
    ),
    "codex": Library("with_codex.mjs", "@openai/codex@0.177.3", "codex-signals"),
    "gemini-cli": Library(
        "with_gemini_cli.mjs", "@google/gemini-cli@0.72.0", "gemini-cli-signals"
    ),
    "openai-v2": Library(
        "with_openai_v2.py",
        "openai==3.76.1 httpx opentelemetry-instrumentation-openai-v2==2.4b0"
        " opentelemetry-util-genai==0.4b0",
        "openai-v2-event-only",
    ),
}


def install(library: Library, folder: Path) -> list[str | Path]:
    """Returns the command that runs the library's script."""
    folder.mkdir(parents=True, exist_ok=True)
    script = HERE / "senders" / library.script
    if script.suffix == ".mjs":
        packages = f"{library.packages} {NODE_OTEL}".split()
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", folder, *packages], check=True
        )
        return [shutil.which("node") or "node", shutil.copy(script, folder)]
    packages = f"{library.packages} {library.otel}".split()
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", folder], check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--python", folder, *packages], check=True
    )
    return [folder / "bin/python", "-B", script]


def settings(name: str, url: str, home: str) -> dict[str, str]:
    """The whole environment: every address is the mock's, and every key a dummy."""
    keys = "OPENAI_API_KEY ANTHROPIC_API_KEY GOOGLE_API_KEY LANGSMITH_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY"
    urls = "MOCK_URL ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL LANGSMITH_ENDPOINT AWS_ENDPOINT_URL"
    conventions = "gen_ai_latest_experimental" if name.startswith("adk-") else ""
    return {
        **dict.fromkeys(keys.split(), "dummy"),
        **dict.fromkeys(urls.split(), url),
        "OPENAI_BASE_URL": f"{url}/v1",
        "RECORDING": name,
        "HOME": home,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "LITELLM_LOCAL_MODEL_COST_MAP": "true",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
        "TRACELOOP_TELEMETRY": "false",
        # Whatever else a library would call is refused by the mock.
        "HTTPS_PROXY": url,
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
        "OTEL_SEMCONV_STABILITY_OPT_IN": conventions,
    }


def record(name: str, command: list[str | Path]) -> None:
    with Mock() as mock, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        environment = settings(name, f"http://127.0.0.1:{mock.server_port}", home)
        subprocess.run(command, env=environment, cwd=home, check=True, timeout=300)
        mock.shutdown()
    if not mock.exports:
        sys.exit(f"{name} sent nothing")
    has_logs = any(ending.startswith("logs") for ending in mock.exports)
    folder = ROOT / "tests/data" / ("logging-senders" if has_logs else "senders")
    for ending, sent in mock.exports.items():
        # Of the same length, so that the protobuf stays valid.
        sent = sent.replace(os.fsencode(home), b"/home/".ljust(len(home), b"x"))
        if os.fsencode(ROOT) in sent:
            sys.exit(f"{name} sent a path of this machine in its {ending}")
        (folder / f"{name}-{ending}").write_bytes(sent)
        print(f"{name}-{ending}: {len(sent)} bytes")


def main(wanted: list[str]) -> None:
    known = [
        name for library in LIBRARIES.values() for name in library.recordings.split()
    ]
    if unknown := set(wanted) - set(known):
        sys.exit(
            f"No recording is called {', '.join(unknown)}. They are: {', '.join(known)}"
        )
    for folder, library in LIBRARIES.items():
        if names := [
            name for name in library.recordings.split() if name in (wanted or known)
        ]:
            command = install(library, ROOT / "target/recordings" / folder)
            for name in names:
                record(name, command)


if __name__ == "__main__":
    main(sys.argv[1:])
