"""The exceptions, and how the native module's refusals become them."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import TypeVar

from . import _native
from ._results import Call

T = TypeVar("T")


class HistoryError(Exception):
    """The base of this package's exceptions."""


class OptionsError(HistoryError, ValueError):
    """An option is unknown, has a wrong value, or lacks another that it needs."""


class InputError(HistoryError, ValueError):
    """A request or a message cannot be read."""

    position: int | None = None
    """The index of the message at fault, if it is one."""


class OversizeError(HistoryError):
    """What must stay passes `max`, and the option `oversize` is "error"."""

    needed: int
    """The tokens of the smallest request that the rules allow."""
    max: int
    """The budget."""


class ContextOverflowError(HistoryError):
    """The provider found the prompt too long. That is noted, so the next prompt is shorter."""

    tokens: int
    """The size of the prompt."""
    limit: int | None
    """The size of the model's context, if the provider gave it."""


class IrreducibleError(HistoryError):
    """The provider found the request too long, and cutting cannot help. Change the request."""

    tokens: int
    """The size of the prompt."""
    limit: int | None
    """The size of the model's context, if the provider gave it."""


class AwaitingResultsError(HistoryError):
    """The conversation ends with calls. Push their results, or a user's message."""

    calls: list[Call]
    """Those that have no result yet."""


class OutdatedError(HistoryError):
    """The conversation changed while the model replied. Ask for the context again."""


class DeletedError(HistoryError):
    """The conversation was deleted through another object. Make a new one to begin it again."""


class NoReplyError(HistoryError):
    """The provider's response holds no reply, or only a part of one. Nothing was stored."""

    said: str
    """What it says instead, or what is wrong with it."""


class ThinkingRefusedError(NoReplyError):
    """The provider refused the signed thinking. That is noted, so the next prompt is without it."""


class UnknownMessageError(HistoryError, LookupError):
    """No message of the conversation has this id."""

    id: str
    """The id."""


class CheckpointError(HistoryError):
    """A checkpoint is damaged, or was written by a newer release."""


class StoreError(HistoryError):
    """The store refused or failed."""


class StoreUnavailableError(StoreError):
    """The store is locked or out of reach, which may pass. Repeat a write with the same key."""


class OtherOwnerError(StoreError):
    """The conversation has another owner than the one that it was opened for, or none."""


class EmbeddingError(HistoryError):
    """Some messages could not be embedded. They can still be found by their words."""


class HistoryWarning(UserWarning):
    """A prompt was made, but not quite as meant: it passes the budget, or a model failed."""


def translating(call: Callable[[], T], file: str | None = None) -> T:
    """Makes a call to the native module, and raises the public exception for a refusal.

    A store's error then names the `file` that the store is in.
    """
    try:
        return call()
    except _native.Refused as refused:
        name, text, attributes = refused.args
    if file and issubclass(globals()[name], StoreError) and file not in text:
        text = f"{file}: {text}"
    error: HistoryError = globals()[name](text)
    vars(error).update(json.loads(attributes))
    raise error


def warn(texts: Iterable[str]) -> None:
    """Issues each as a warning about the nearest line outside this package."""
    for text in texts:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(text, HistoryWarning, stacklevel=level)
