"""Describes a framework's message in the Chat format, and carries an edit of that back to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# The field in which each part of a described message has its index. An edit leaves unknown fields
# alone, so this tells which block an edited part came from.
ORIGIN = "history_origin"


class Sent(NamedTuple):
    """A message of the prompt."""

    origin: int | None
    """The index of the described message that it comes from. A summary has none."""
    message: dict[str, Any]


@dataclass
class Block:
    """One piece of a message. With only `own`, the model does not see it, and it always stays."""

    own: Any
    """The framework's object."""
    part: dict[str, Any] | None = None
    """It as a part of Chat's `content`."""
    reasoning: str | None = None
    call: dict[str, Any] | None = None
    """It as one of Chat's `tool_calls`."""
    compaction: dict[str, Any] | None = None
    """The provider's own compaction item, which stands for all that came before it."""


def text(own: object, words: str) -> Block:
    return Block(own, part={"type": "text", "text": words})


def media(own: object, url: str, is_image: bool) -> Block:
    if is_image:
        return Block(own, part={"type": "image_url", "image_url": {"url": url}})
    return Block(own, part={"type": "file", "file": {"file_data": url}})


def call(own: object, id: str, name: str, arguments: str) -> Block:
    function = {"name": name, "arguments": arguments}
    return Block(own, call={"id": id, "type": "function", "function": function})


def describe(role: str, blocks: Sequence[Block], **fields: Any) -> dict[str, Any]:
    message = {"role": role, "content": _content(blocks), **fields}
    if thoughts := [block.reasoning for block in blocks if block.reasoning is not None]:
        message["reasoning_content"] = "\n".join(thoughts) or "…"
    if calls := [block.call for block in blocks if block.call]:
        message["tool_calls"] = calls
    if items := [block.compaction for block in blocks if block.compaction]:
        message["provider_specific_fields"] = {"compaction_blocks": items}
    return message


def compaction_fields(messages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The request's field which tells that the provider compacts too, so its latest item stays."""
    has_items = any("provider_specific_fields" in message for message in messages)
    return {"context_management": {}} if has_items else {}


def _content(blocks: Sequence[Block]) -> str | list[dict[str, Any]]:
    parts = [{**block.part, ORIGIN: at} for at, block in enumerate(blocks) if block.part]
    if len(parts) == 1 and parts[0]["type"] == "text":
        return str(parts[0]["text"])
    return parts or ""


def edited(
    blocks: Sequence[Block],
    message: dict[str, Any],
    new_text: Callable[[str], Any],
    with_arguments: Callable[[Any, str], Any],
) -> list[Any] | None:
    """The framework's pieces for what `message` now says, or `None` if they are the same."""
    content = None
    if (message.get("content") or "") != _content(blocks):
        content = _pieces(blocks, message.get("content") or "", new_text)
    calls = iter(message.get("tool_calls") or [])
    pieces = []
    for block in blocks:
        if block.part and content is not None:
            # All the new content takes the place of the first piece of the old.
            pieces += content
            content = []
        elif block.call:
            arguments = next(calls, block.call)["function"]["arguments"]
            is_same = arguments == block.call["function"]["arguments"]
            pieces.append(block.own if is_same else with_arguments(block.own, arguments))
        elif block.reasoning is None or "reasoning_content" in message:
            pieces.append(block.own)
    pieces += content or []
    return None if list(map(id, pieces)) == [id(block.own) for block in blocks] else pieces


def _pieces(
    blocks: Sequence[Block], content: str | list[dict[str, Any]], new_text: Callable[[str], Any]
) -> list[Any]:
    if isinstance(content, str):
        return [new_text(content)] if content else []

    def piece(part: dict[str, Any]) -> Any:
        at = part.get(ORIGIN)
        is_same = at is not None and part == {**(blocks[at].part or {}), ORIGIN: at}
        return blocks[at].own if at is not None and is_same else new_text(part.get("text", ""))

    return [piece(part) for part in content]


def text_of(message: dict[str, Any]) -> str:
    """The words of a message that the compaction wrote."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(it.get("text", "") for it in content)
