"""Writes requests, messages and responses as JSON, whether they are dicts or an SDK's objects."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._errors import InputError

LIST_KEYS = ("messages", "input", "contents")

# Arguments of the SDKs' `create` that are no part of the body.
_NOT_SENT = ("timeout", "extra_headers", "extra_query")
# What the SDKs pass for an argument that was left out.
_ABSENT = ("NotGiven", "Omit")
# As deep as Rust reads.
_MAX_DEPTH = 128


def _plain(value: Any) -> Any:
    """What stands in JSON for an object that the `json` module does not know."""
    if isinstance(value, type):
        if hasattr(value, "model_json_schema"):
            return value.model_json_schema()
    elif hasattr(value, "model_dump"):
        # The SDKs send their own objects back in just this way.
        exclude = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=exclude, warnings=False
        )
    elif isinstance(value, bytes):
        import base64

        return base64.b64encode(value).decode()
    elif isinstance(value, Mapping):
        return dict(value)
    elif isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"), default=_plain
).encode


def dump(value: object, name: str) -> bytes:
    """The JSON of `value`, which an error calls `name`."""
    try:
        # Half a surrogate pair is written as its escape, which Rust then repairs.
        return _encode(value).encode(errors="backslashreplace")
    except (TypeError, ValueError, RecursionError) as cause:
        path, why = _fault(value, cause)
    error = InputError(name + "".join(f"[{step!r}]" for step in path) + f": {why}")
    steps = path[1:] if path and path[0] in LIST_KEYS else path
    error.position = steps[0] if steps and isinstance(steps[0], int) else None
    raise error


def _fault(value: object, cause: Exception) -> tuple[list[object], str]:
    """The way to the part of `value` that cannot be written, and why it cannot."""
    path: list[object] = []
    # Each level is written once more, so a long way down is not followed to its end.
    while len(path) < 8 and (failure := next(_failures(value), None)):
        step, value, cause = failure
        path.append(step)
    if isinstance(cause, RecursionError):
        return path[:2], f"it contains itself, or is nested deeper than {_MAX_DEPTH} levels"
    return path, str(cause)


def _failures(value: object) -> Iterator[tuple[object, object, Exception]]:
    if isinstance(value, Mapping | list | tuple):
        for step, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            try:
                _encode(part)
            except (TypeError, ValueError, RecursionError) as cause:
                yield step, part, cause


def sent_fields(request: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `request` that an SDK would put in the body."""
    return {
        name: value
        for name, value in request.items()
        if name not in _NOT_SENT and type(value).__name__ not in _ABSENT
    }


def listed(messages: Any, name: str) -> list[Any]:
    """A list of our own, which cannot change while a call runs."""
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise InputError(f"{name} must be a list of messages, not {type(messages).__name__}")
    return list(messages)


def response_body(response: object) -> bytes:
    """What the provider sent, from its text, an SDK's object or exception, or a list of events."""
    if isinstance(response, BaseException):
        body = getattr(response, "body", None)
        response = body if isinstance(body, dict | str) else str(response)
    if isinstance(response, str):
        return response.encode(errors="backslashreplace")
    if isinstance(response, bytes):
        return response
    if isinstance(response, list):
        events = [dump(event, f"response[{at}]") for at, event in enumerate(response)]
        # The SDKs swallow the mark that ends a Chat stream. One that was cut off must not get it.
        if any(b'"finish_reason":"' in event for event in events):
            events.append(b"[DONE]")
        return b"".join(b"data: " + event + b"\n\n" for event in events)
    return dump(response, "response")


def response_text(response: object) -> str:
    return response_body(response).decode(errors="replace")
