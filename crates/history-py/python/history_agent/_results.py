"""The shapes of the dicts that come back. A later release may add keys."""

from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict


class Outcome(TypedDict):
    """What became of one message. Its position counts from 0, in the repaired history."""

    position: int
    id: NotRequired[str]
    role: str
    tokens: int
    fate: Literal["kept", "edited", "summarized", "dropped"]
    reason: str


class Finding(TypedDict):
    """A rule of the provider's that the message at `position` breaks, or what was done about it."""

    position: int
    kind: str
    text: str


class Loss(TypedDict):
    """Something that a conversion could not carry over, and what became of it."""

    position: int | None
    """The index of its message, or `None` if it was elsewhere in the request."""
    kind: str
    text: str


class Converted(TypedDict):
    """A request in another provider's format."""

    request: dict[str, Any]
    losses: list[Loss]
    repairs: list[Finding]


class Report(TypedDict):
    """How a prompt was made, as `history-cli compact --report` writes it."""

    format: str
    model: str | None
    estimate: bool
    max: int
    room: NotRequired[int]
    target: int
    tokens: int
    reserved: int
    over_by: int
    bytes_over: NotRequired[int]
    images_over: NotRequired[int]
    compactions: int
    summary: str | None
    warnings: list[str]
    repairs: list[Finding]
    losses: NotRequired[list[Loss]]
    pages: int | None
    whole: bool
    messages: list[Outcome]


class Counts(TypedDict):
    """The tokens of a request."""

    total: int
    estimate: bool
    """Whether any count is an estimate, since the model's vocabulary is not public."""
    request: int
    """What is no message: the tools, a top-level system prompt, a schema and the framing."""
    roles: dict[str, int]
    messages: list[int]


class Call(TypedDict):
    """A tool call to run. Its arguments are text, usually JSON."""

    id: str
    name: str
    arguments: str


class Usage(TypedDict):
    """The provider's counts. Those of the cache are a part of `prompt_tokens`."""

    prompt_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    summed: bool


class Replied(TypedDict):
    """A reply that has been stored."""

    ids: list[str]
    text: str
    calls: list[Call]
    stop: Literal["end", "calls", "length", "filtered", "paused", "other"]
    stop_reason: str | None
    usage: Usage | None


class Found(TypedDict):
    """A stored message, with its text."""

    conversation: str
    id: str
    role: str
    text: str
    message: dict[str, Any]
    time: datetime | None
    """When it was written. A message that was stored before stores kept times has none."""
    metadata: Any
    """What `set_message_metadata` gave it, or else its own "metadata" field, or else `None`."""


class Info(TypedDict):
    """A stored conversation, as a list of them shows it."""

    name: str
    messages: int
    owner: str | None
    title: str | None
    metadata: Any
    created: datetime
    updated: datetime
    """When it last got a message, or was forked."""
    family: str
    """What it shares with its forks, and with theirs."""
    forked_from: str | None
    forked_at: int
    """How many messages it began with as a fork."""
    cursor: str
    """Give it as `after` to list the conversations that come next."""


class Versions(TypedDict):
    """A message in whose place forks have other messages, as after regenerating or editing it."""

    id: str
    conversations: list[str]
    """For each version, the name of a conversation that has it. The oldest comes first."""
    index: int
    """Which of them is this conversation, from 0."""
