"""Replies in the four providers' shapes, whole and as streams of events."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass
class Reply:
    """A text, and a call unless `tool` is None."""

    id: str
    text: str
    tool: str | None
    arguments: Json
    tokens: int
    cached: int


def chat(reply: Reply) -> tuple[Json, list[Json]]:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{reply.id}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    usage = {
        "prompt_tokens": reply.tokens,
        "completion_tokens": 9,
        "total_tokens": reply.tokens + 9,
        "prompt_tokens_details": {"cached_tokens": reply.cached},
    }
    head = {"id": f"chatcmpl-{reply.id}", "created": 1, "model": "scripted"}
    stop = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    whole = {"object": "chat.completion", "choices": [stop | {"message": message}], "usage": usage}
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message}]},
        {"choices": [stop | {"delta": {}}]},
        {"choices": [], "usage": usage},
    ]
    return head | whole, [head | {"object": "chat.completion.chunk"} | it for it in chunks]


def responses(reply: Reply) -> tuple[Json, list[Json]]:
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    said = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [part]}
    items: list[Json] = [said | {"status": "completed"}]
    if reply.tool:
        call = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": f"call_{reply.id}"}
        arguments = json.dumps(reply.arguments)
        items.append(call | {"name": reply.tool, "arguments": arguments, "status": "completed"})
    usage = {
        "input_tokens": reply.tokens,
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": 9,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.tokens + 9,
    }
    head: Json = {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
    }
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(items):
        at = {"output_index": index}
        empty: Json = {"arguments": ""} if index else {"content": []}
        events.append(at | {"type": "response.output_item.added", "item": item | empty})
        if index == 0:
            within = at | {"item_id": item["id"], "content_index": 0}
            added = {"type": "response.content_part.added", "part": part | {"text": ""}}
            delta = {"type": "response.output_text.delta", "delta": reply.text}
            events += [within | added, within | delta]
        events.append(at | {"type": "response.output_item.done", "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def anthropic(reply: Reply) -> tuple[Json, list[Json]]:
    blocks: list[Json] = [{"type": "text", "text": reply.text}]
    deltas: list[Json] = [{"type": "text_delta", "text": reply.text}]
    if reply.tool:
        call = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool}
        blocks.append(call | {"input": reply.arguments})
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)})
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": reply.cached,
        "cache_creation_input_tokens": reply.tokens - reply.cached,
        "output_tokens": 9,
    }
    head = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": "scripted"}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    events: list[Json] = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}}
    ]
    for index, (block, delta) in enumerate(zip(blocks, deltas, strict=True)):
        empty: Json = {"input": {}} if index else {"text": ""}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}})
    return head | stop | {"content": blocks, "usage": usage}, [*events, {"type": "message_stop"}]


def gemini(reply: Reply) -> tuple[Json, list[Json]]:
    parts: list[Json] = [{"text": reply.text}]
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
    usage = {
        "promptTokenCount": reply.tokens,
        "cachedContentTokenCount": reply.cached,
        "candidatesTokenCount": 9,
        "totalTokenCount": reply.tokens + 9,
    }

    def body(parts: list[Json], **more: str) -> Json:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **more}
        return {"candidates": [candidate], "usageMetadata": usage}

    events = [body([part]) for part in parts[:-1]] + [body(parts[-1:], finishReason="STOP")]
    return body(parts, finishReason="STOP"), events
