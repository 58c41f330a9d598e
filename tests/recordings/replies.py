"""The three replies of the scenario, in each provider's API, whole and as stream events."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
ANSWER = "Your order A-17 arrives on Tuesday."
TOOL_CALLS = [
    ("get_order", {"order_id": "A-17"}),
    ("track_parcel", {"tracking": "ZX9"}),
]
GPT = "gpt-5-mini-2025-08-07"


@dataclass
class Turn:
    """`input` includes the cache, and `output` includes reasoning."""

    tool: str | None
    arguments: Json
    call_id: str
    input: int
    output: int
    cached: int
    reasoning: int
    written: int = 100

    @classmethod
    def after(cls, results: int) -> "Turn":
        tool, arguments = TOOL_CALLS[results] if results < 2 else (None, {})
        n = results + 1
        return cls(
            tool, arguments, f"call_{results}", 1000 * n, 100 * n, 256 * results, 20 * n
        )


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:12]


def openai_chat(turn: Turn) -> tuple[Json, list[Json]]:
    message: Json = {"role": "assistant", "content": None if turn.tool else ANSWER}
    delta = dict(message)
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call = {"id": turn.call_id, "type": "function", "function": function}
        message["tool_calls"], delta["tool_calls"] = [call], [call | {"index": 0}]
    usage = {
        "prompt_tokens": turn.input,
        "completion_tokens": turn.output,
        "total_tokens": turn.input + turn.output,
        "prompt_tokens_details": {"cached_tokens": turn.cached},
        "completion_tokens_details": {"reasoning_tokens": turn.reasoning},
    }
    head = {"id": new_id("chatcmpl-"), "created": 1700000000, "model": GPT}
    end = {"index": 0, "finish_reason": "tool_calls" if turn.tool else "stop"}
    chunk = head | {"object": "chat.completion.chunk"}
    whole = {
        "object": "chat.completion",
        "choices": [end | {"message": message}],
        "usage": usage,
    }
    return head | whole, [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [end | {"delta": {}}]},
        chunk | {"choices": [], "usage": usage},
    ]


def openai_responses(turn: Turn) -> tuple[Json, list[Json]]:
    item: Json = {"id": new_id("item_"), "status": "completed"}
    if turn.tool:
        delta, kind = json.dumps(turn.arguments), "function_call_arguments"
        item |= {
            "type": "function_call",
            "call_id": turn.call_id,
            "name": turn.tool,
            "arguments": delta,
        }
        empty = item | {"arguments": ""}
    else:
        delta, kind = ANSWER, "output_text"
        content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        empty = item | {"content": []}
    whole = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": 1700000000,
        "model": GPT,
        "status": "completed",
        "output": [item],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": turn.input,
            "output_tokens": turn.output,
            "total_tokens": turn.input + turn.output,
            "input_tokens_details": {"cached_tokens": turn.cached},
            "output_tokens_details": {"reasoning_tokens": turn.reasoning},
        },
    }
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        {"type": f"response.{kind}.delta", "delta": delta} | place,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def anthropic(turn: Turn) -> tuple[Json, list[Json]]:
    if turn.tool:
        block = {
            "type": "tool_use",
            "id": turn.call_id,
            "name": turn.tool,
            "input": turn.arguments,
        }
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}
    else:
        block = {"type": "text", "text": ANSWER}
        empty, delta = block | {"text": ""}, block | {"type": "text_delta"}
    usage = {
        "input_tokens": turn.input - turn.cached - turn.written,
        "cache_read_input_tokens": turn.cached,
        "cache_creation_input_tokens": turn.written,
        "cache_creation": {
            "ephemeral_5m_input_tokens": turn.written,
            "ephemeral_1h_input_tokens": 0,
        },
        "output_tokens": turn.output,
    }
    head = {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5-20250929",
    }
    end = {
        "stop_reason": "tool_use" if turn.tool else "end_turn",
        "stop_sequence": None,
    }
    begun = head | {"content": [], "usage": usage | {"output_tokens": 0}}
    return head | end | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini(turn: Turn) -> tuple[Json, list[Json]]:
    call = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
    head = {"responseId": new_id(""), "modelVersion": "gemini-2.5-flash"}
    usage = {
        "promptTokenCount": turn.input,
        "cachedContentTokenCount": turn.cached,
        "candidatesTokenCount": turn.output - turn.reasoning,
        "thoughtsTokenCount": turn.reasoning,
        "totalTokenCount": turn.input + turn.output,
    }

    def last(part: Json) -> Json:
        candidate = {
            "content": {"role": "model", "parts": [part]},
            "finishReason": "STOP",
        }
        return head | {"candidates": [candidate], "usageMetadata": usage}

    if turn.tool:
        return last(call), [last(call)]
    first = head | {
        "candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER[:10]}]}}]
    }
    return last({"text": ANSWER}), [first, last({"text": ANSWER[10:]})]


def bedrock(turn: Turn) -> tuple[Json, list[Json]]:
    block: Json = {"text": ANSWER}
    delta, starts = block, []
    if turn.tool:
        use = {"toolUseId": turn.call_id, "name": turn.tool}
        block = {"toolUse": use | {"input": turn.arguments}}
        delta = {"toolUse": {"input": json.dumps(turn.arguments)}}
        starts = [
            {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": use}}}
        ]
    usage = {
        "inputTokens": turn.input - turn.cached - turn.written,
        "cacheReadInputTokens": turn.cached,
        "cacheWriteInputTokens": turn.written,
        "outputTokens": turn.output,
        "totalTokens": turn.input + turn.output,
    }
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    end = {"stopReason": "tool_use" if turn.tool else "end_turn"}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}}
    } | end | metadata, [
        {"messageStart": {"role": "assistant"}},
        *starts,
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}},
        {"contentBlockStop": {"contentBlockIndex": 0}},
        {"messageStop": end},
        {"metadata": metadata},
    ]
