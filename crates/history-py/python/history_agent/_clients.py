"""Where the arguments of an SDK's call differ from the body that it sends."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ._json import LIST_KEYS

# Arguments of the SDKs' `create` that are no part of the body.
_NOT_SENT = ("timeout", "extra_headers", "extra_query", "extra_body")
# What the SDKs pass for an argument that was left out.
_ABSENT = ("NotGiven", "Omit")
# The way from a Converse message to its binary fields. A tool's own JSON is not on it.
_TO_BLOBS = (
    "content",
    "toolResult",
    "guardContent",
    "reasoningContent",
    "image",
    "document",
    "video",
    "audio",
    "source",
)


def sent_fields(request: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that an SDK would put in the body."""
    sent = {
        name: value
        for name, value in {**request, **lifted_fields(request)}.items()
        if name not in _NOT_SENT and type(value).__name__ not in _ABSENT
    }
    if _is_genai(request):
        sent.pop("config", None)
        # A stored conversation tells the format by this field.
        sent.setdefault("contents", [])
    contents = sent.get("contents")
    if isinstance(contents, str | list | tuple):
        sent["contents"] = [
            {"role": "user", "parts": [_part(it)]} if isinstance(it, str) else it
            for it in ([contents] if isinstance(contents, str) else contents)
        ]
    return sent


def lifted_fields(request: Mapping[str, Any]) -> dict[str, Any]:
    """What the SDK moves up into the body. It is counted there, but a prompt leaves it in place."""
    extra = request.get("extra_body")
    lifted = dict(extra) if isinstance(extra, Mapping) else {}
    if _is_genai(request):
        config = request["config"]
        fields = config if isinstance(config, Mapping) else getattr(config, "__dict__", {})
        if system := fields.get("system_instruction") or fields.get("systemInstruction"):
            parts = [system] if isinstance(system, str) else system
            is_parts = isinstance(parts, list)
            lifted["systemInstruction"] = {"parts": list(map(_part, parts))} if is_parts else system
        if tools := fields.get("tools"):
            lifted["tools"] = list(map(_tool, tools))
    return {name: value for name, value in lifted.items() if name not in LIST_KEYS}


def _is_genai(request: Mapping[str, Any]) -> bool:
    return "config" in request and "messages" not in request and "input" not in request


def _part(part: object) -> object:
    return {"text": part} if isinstance(part, str) else part


def _tool(tool: object) -> object:
    """google-genai declares a plain function itself, so only a part of that can be counted."""
    if not callable(tool):
        return tool
    function = {"name": getattr(tool, "__name__", ""), "description": tool.__doc__ or ""}
    return {"functionDeclarations": [function]}


def restore_bytes(ours: object, like: object = None) -> None:
    """Decodes the files in Converse messages that we wrote, since botocore encodes them again.

    With `like`, the caller's messages, it does so only if those hold bytes.
    """
    blobs = list(_blobs(ours))
    if not blobs or (like and all(isinstance(holder[key], str) for holder, key in _blobs(like))):
        return
    import base64

    for holder, key in blobs:
        # boto3 also takes a document's plain text here.
        with suppress(ValueError, TypeError):
            holder[key] = base64.b64decode(holder[key], validate=True)


def _blobs(value: object) -> Iterator[tuple[Any, str]]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _blobs(part)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            if key in ("bytes", "redactedContent"):
                yield value, key
            elif key in _TO_BLOBS:
                yield from _blobs(part)
