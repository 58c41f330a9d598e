"""A model server on loopback, which also keeps the OTLP requests that it is sent."""

import json
import struct
import zlib
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import replies

SIGNALS = ["traces", "logs", "metrics"]
# A part of the path, the API, and what marks a tool's result in its requests.
APIS = [
    ("/chat/completions", replies.openai_chat, '"tool_call_id"'),
    ("/responses", replies.openai_responses, '"function_call_output"'),
    ("/messages", replies.anthropic, '"tool_result"'),
    ("enerateContent", replies.gemini, '"functionResponse"'),
    ("/converse", replies.bedrock, '"toolResult"'),
]


def server_sent(event: replies.Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def aws_frame(event: replies.Json) -> bytes:
    [(kind, payload)] = event.items()
    headers = b""
    for name, value in [(b":event-type", kind.encode()), (b":message-type", b"event")]:
        headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


class Mock(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        # By the end of their file's name. Protobuf messages laid end to end read as one.
        self.exports: defaultdict[str, bytes] = defaultdict(bytes)


class Handler(BaseHTTPRequestHandler):
    server: Mock

    def do_POST(self) -> None:
        body = self.read_body()
        if (signal := self.path.rpartition("/v1/")[2]) in SIGNALS:
            return self.keep(signal, body)
        api, mark = next((api, mark) for part, api, mark in APIS if part in self.path)
        turn = replies.Turn.after(body.decode().count(mark))
        # Claude Code offers an app's tools under longer names.
        if turn.tool and b"mcp__shop__" in body:
            turn.tool = f"mcp__shop__{turn.tool}"
        whole, events = api(turn)
        if self.path.endswith("/converse-stream"):
            self.answer(
                "application/vnd.amazon.eventstream", b"".join(map(aws_frame, events))
            )
        elif ":stream" in self.path or json.loads(body).get("stream"):
            done = b"data: [DONE]\n\n" if api is replies.openai_chat else b""
            self.answer("text/event-stream", b"".join(map(server_sent, events)) + done)
        else:
            self.answer("application/json", json.dumps(whole).encode())

    def keep(self, signal: str, body: bytes) -> None:
        if "json" in self.headers["content-type"]:
            self.server.exports[f"{signal}.jsonl"] += body + b"\n"
            return self.answer("application/json", b"{}")
        self.server.exports[f"{signal}.pb"] += body
        self.answer("application/x-protobuf", b"")

    def read_body(self) -> bytes:
        if length := self.headers["content-length"]:
            body = self.rfile.read(int(length))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return (
            zlib.decompress(body, 31)
            if self.headers["content-encoding"] == "gzip"
            else body
        )

    def answer(self, content_type: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
