"""The keywords that describe a compactor. Rust checks them and knows what they mean."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Literal, SupportsFloat, TypeAlias, TypedDict

from . import _native
from ._background import Background
from ._errors import OptionsError, translating


class Fold:
    """One step of a rolling summary: what a summarizer is asked to merge."""

    def __init__(self, *, previous: str, transcript: str, tokens: int) -> None:
        self.previous = previous
        """The summary so far, which is empty at the first compaction."""
        self.transcript = transcript
        """The messages that have just left, as text, with keys and passwords masked."""
        self.tokens = tokens
        """How long the new summary may be. A longer one is cut."""

    def __repr__(self) -> str:
        return f"Fold({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


Summarizer: TypeAlias = Callable[[Fold], str | None | Awaitable[str | None]]
"""Returns the prose that replaces the previous summary, or `None` to leave it to the digest."""

_Vectors: TypeAlias = Iterable[Iterable[SupportsFloat]]

Embedder: TypeAlias = Callable[[list[str]], _Vectors | Awaitable[_Vectors]]
"""Returns one vector for each text, in their order: lists of numbers, or a NumPy array."""

Format: TypeAlias = Literal["chat", "responses", "anthropic", "gemini", "converse", "plain"]
"""A provider's shape of messages."""


class ReadingOptions(TypedDict, total=False):
    """How a request is read and counted."""

    format: Format | None
    """What to read the messages as. By default it is detected."""
    model: str | None
    """The model to count and check for. By default it is the one that the request names."""
    server: str | None
    """Whose rules the request must meet, such as "mistral". By default the model's name tells."""
    models: Mapping[str, Mapping[str, object]] | None
    """Limits and prices that replace the built-in ones: `{"NAME": {"input_limit": 400_000}}`."""


class Options(ReadingOptions, total=False):
    """The options of a compaction, named after the flags of `history-cli`. `None` means unset."""

    auto: bool
    """The best policy that needs no model, and the default. Other options override its parts.

    With `False`, old messages leave with nothing in their place, unless `summarize` is given.
    """
    no_auto: bool
    """`no_auto=True` means `auto=False`. The name matches the flag `--no-auto`."""
    max: int | None
    """Compact above this many tokens. By default the model's limit; without `auto`, 20,000."""
    room: int | None
    """The tokens that the history may take beside the instructions and tools. It is soft."""
    target: int | None
    """Compact down to this many tokens."""
    reserve: int | None
    """Leave this many tokens of the budget for the reply."""
    max_bytes: int | None
    """Also compact above this many bytes in the request's body."""
    pin: str | Sequence[str]
    """What else stays: "first-user", "id:ID", "tool:NAME". A leading "none" unpins the rest."""
    pairs: Literal["tools", "turns", "none"] | None
    """What stays or leaves as one."""
    oversize: Literal["shorten", "keep", "error"] | None
    """What to do when the messages that must stay pass `max`."""
    start_on_user: bool | None
    """Whether the history starts on a user's message. By default the format decides."""
    tool_output: str | Sequence[str]
    """Take a user's message that starts with one of these as a tool's output."""
    max_result: int | None
    """Shorten a result that passes this many tokens as it enters."""
    recall_tokens: int | None
    """The most tokens of earlier passages that come back beside one request, or 0 for none."""
    clear_tool_results: bool
    """Turn old tool results into stubs before any message leaves."""
    keep_results: int | None
    """Never clear this many of the newest results."""
    keep_tools: str | Sequence[str]
    """Never clear the results of these tools."""
    thinking: Literal["keep", "strip"] | None
    """What a compaction does with signed thinking. By default the model decides."""
    cache_markers: bool
    """Place Anthropic's or Bedrock's cache markers where they pay."""
    summarize: Literal["digest", "model"] | Summarizer | None
    """Keep one rolling summary: by the digest, by the model at `summary_url`, or by a function."""
    keep_secrets: bool
    """Leave keys and passwords unmasked in summaries, recalled passages and an embedder's texts."""
    summary_tokens: int | None
    """The summary's share of the target."""
    summary_url: str | None
    """The OpenAI-compatible base URL that `summarize="model"` asks."""
    summary_model: str | None
    """The model to ask there."""
    summary_prompt: str | None
    """The system prompt for that model."""
    summary_context: int | None
    """That model's context size, in tokens."""
    summary_timeout: float | None
    """How many seconds one request to it may take."""
    summary_key: str | None
    """The bearer token for that URL."""
    embed: Embedder | None
    """A function with which messages are also found by meaning. It is called in the background."""
    embedding_url: str | None
    """In place of `embed`: the OpenAI-compatible base URL of an embedding model."""
    embedding_model: str | None
    """The model to ask there, or the name of the model behind `embed`."""
    embedding_timeout: float | None
    """How many seconds a call may wait for the embedder. By default 2, and 600 for `compact`."""
    embedding_key: str | None
    """The bearer token for that URL."""
    stable: bool
    """Give the prompt that compacting turn by turn would have reached, so that caches hit."""
    whole: bool
    """Read and report every message, even those that are certain to leave."""


_LISTS = ("pin", "tool_output", "keep_tools")


class Compactor:
    """Options that have been checked."""

    def __init__(self, options: Mapping[str, object]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        given["no_auto"] = not given.setdefault("auto", not given.get("no_auto"))
        summarize = given.get("summarize")
        self.summarizer: Summarizer | None = summarize if callable(summarize) else None
        if self.summarizer is not None:
            del given["summarize"]
        self.embedder, embedder = None, None
        if (embed := given.pop("embed", None)) is not None:
            name = given.pop("embedding_model", "python")
            if not callable(embed) or not isinstance(name, str):
                raise OptionsError("embed must be a function, and embedding_model a str")
            self.embedder = Background(embed)
            embedder = (self.embedder.number, name)
        self.is_auto = bool(given["auto"])
        self.marks_cache = bool(given.get("cache_markers"))
        text = "{" + ",".join(_field(name, value) for name, value in given.items()) + "}"
        asks_caller = self.summarizer is not None
        self.native = translating(lambda: _native.Compactor(text, asks_caller, embedder))


def _field(name: str, value: object) -> str:
    if name in _LISTS and isinstance(value, str):
        value = [value]
    try:
        return f"{json.dumps(name)}:{json.dumps(value, allow_nan=False)}"
    except (TypeError, ValueError):
        raise OptionsError(f"{name} cannot be this {type(value).__name__}") from None
