"""What the adapters share: they describe a request in a provider's format to fit it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from . import _native
from ._errors import OptionsError
from ._jobs import Work
from ._json import dump, response_body, response_text
from ._proxy import Exchange, Proxy

# The path that tells the proxy the format, and the field with the messages.
_ROUTES = {"chat": ("/chat/completions", "messages"), "responses": ("/responses", "input")}


class Sent(NamedTuple):
    """A message of the prompt."""

    origin: int | None
    """The index of the described message that it comes from. A summary has none."""
    message: dict[str, Any]


def refuse_wire_options(options: Mapping[str, object]) -> None:
    """The framework writes the request itself, so these could have no effect."""
    if options.get("cache_markers"):
        raise OptionsError("cache_markers has no effect in a framework: use the framework's own")
    if options.get("format"):
        raise OptionsError("format has no effect in a framework, whose messages have their own")


class Fitter:
    """Fits the requests of any number of conversations."""

    def __init__(self, format: Literal["chat", "responses"], options: Mapping[str, object]) -> None:
        refuse_wire_options(options)
        self._path, self._key = _ROUTES[format]
        # The framework meets its server's rules. Some providers need a user's message first.
        options = {"server": "generic", "start_on_user": True, **options}
        self._proxy = Proxy(options)

    def begin(
        self, model: str | None, fields: Mapping[str, Any], messages: Sequence[Mapping[str, Any]]
    ) -> Work[Exchange]:
        if any("provider_specific_fields" in message for message in messages):
            # This tells that the provider compacts too, so that its latest item stays.
            fields = {**fields, "context_management": {}}
        body = dump({"model": model or "", **fields, self._key: list(messages)}, "request")
        return self._proxy.exchange(self._path, [], body)

    def prompt(self, exchange: Exchange) -> list[Sent] | None:
        """The messages to send, or `None` for those that were described."""
        body = exchange.native.body()
        if body is None:
            return None
        return list(map(Sent, exchange.native.origins(), json.loads(body)[self._key]))


def after_error(
    exchange: Exchange, error: Exception, overflow: type[Exception]
) -> Work[Any] | None:
    """The work that gives "resend" if another prompt may succeed, or `None` if none could.

    `overflow` is the framework's own exception for a prompt that is too long. A framework knows the
    words of only some servers, and we may not know all of its.
    """
    said = response_text(error)
    if isinstance(error, overflow) or _native.is_overflow(said):
        # With this status, any text is an overflow.
        return exchange.next(413, response_body(error))
    return exchange.next(400, response_body(error)) if _native.refuses_thinking(said) else None
