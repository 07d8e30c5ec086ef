"""Replies in the four providers' shapes, whole and as streams of events."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

THOUGHT = "Let me see what comes next."

# The fields of a Responses item that are empty when a stream announces the item.
STREAMED_FIELDS = {"content", "arguments", "input"}


@dataclass
class Reply:
    """A text, and a call unless `tool` is None."""

    id: str
    text: str
    tool: str | None
    # A string is the input of a custom tool, which only the Responses API has.
    arguments: Json | str
    tokens: int
    cached: int
    # If set, the reply starts with thinking that has this signature. Chat has no such thing.
    signature: str | None = None
    model: str = "scripted"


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
    head = {"id": f"chatcmpl-{reply.id}", "created": 1, "model": reply.model}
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
    if reply.signature:
        reasoning: Json = {"type": "reasoning", "id": f"rs_{reply.id}", "summary": []}
        items.insert(0, reasoning | {"encrypted_content": reply.signature})
    if reply.tool:
        call = {"call_id": f"call_{reply.id}", "name": reply.tool, "status": "completed"}
        if isinstance(reply.arguments, str):
            call |= {"type": "custom_tool_call", "id": f"ctc_{reply.id}", "input": reply.arguments}
        else:
            arguments = json.dumps(reply.arguments)
            call |= {"type": "function_call", "id": f"fc_{reply.id}", "arguments": arguments}
        items.append(call)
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
        "model": reply.model,
    }
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(items):
        at = {"output_index": index}
        empty: Json = {key: type(item[key])() for key in item.keys() & STREAMED_FIELDS}
        events.append(at | {"type": "response.output_item.added", "item": item | empty})
        if item["type"] == "message":
            within = at | {"item_id": item["id"], "content_index": 0}
            added = {"type": "response.content_part.added", "part": part | {"text": ""}}
            delta = {"type": "response.output_text.delta", "delta": reply.text}
            events += [within | added, within | delta]
        events.append(at | {"type": "response.output_item.done", "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def anthropic(reply: Reply) -> tuple[Json, list[Json]]:
    # Each block, the fields that are empty when a stream starts it, and the deltas that fill them.
    blocks: list[tuple[Json, Json, list[Json]]] = []
    if reply.signature:
        thinking = {"type": "thinking", "thinking": THOUGHT, "signature": reply.signature}
        deltas = [
            {"type": "thinking_delta", "thinking": THOUGHT},
            {"type": "signature_delta", "signature": reply.signature},
        ]
        blocks.append((thinking, {"thinking": "", "signature": ""}, deltas))
    text = {"type": "text", "text": reply.text}
    blocks.append((text, {"text": ""}, [text | {"type": "text_delta"}]))
    if reply.tool:
        call: Json = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        blocks.append((call | {"input": reply.arguments}, {"input": {}}, [delta]))
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": reply.cached,
        "cache_creation_input_tokens": reply.tokens - reply.cached,
        "output_tokens": 9,
    }
    head = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": reply.model}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    events: list[Json] = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}}
    ]
    for index, (block, empty, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": it} for it in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}})
    whole = head | stop | {"content": [block for block, _, _ in blocks], "usage": usage}
    return whole, [*events, {"type": "message_stop"}]


def gemini(reply: Reply) -> tuple[Json, list[Json]]:
    parts: list[Json] = [{"text": reply.text}]
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
    # Gemini's signature is on the call. It may leave it off a reply that has none.
    if reply.tool and reply.signature:
        parts[-1]["thoughtSignature"] = reply.signature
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
