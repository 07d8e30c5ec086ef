"""What the adapters share: they describe a request in a provider's format to fit it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from . import _native
from ._blocks import Sent, compaction_fields
from ._errors import OptionsError
from ._json import dump, response_body, response_text
from ._proxy import Exchange, Next, Proxy
from ._results import Report
from ._turns import Turn

# The path that tells the proxy the format, and the field with the messages.
_ROUTES = {"chat": ("/chat/completions", "messages"), "responses": ("/responses", "input")}


OnReport = Callable[[Report], object]
"""A function that is given the report of each prompt, before the prompt is sent."""


def refuse_wire_options(options: Mapping[str, object]) -> None:
    """The framework writes the request itself, so these could have no effect."""
    if options.get("cache_markers"):
        raise OptionsError("cache_markers has no effect in a framework: use the framework's own")
    if options.get("format"):
        raise OptionsError("format has no effect in a framework, whose messages have their own")


class Fitter:
    """Fits the requests of any number of conversations."""

    def __init__(
        self,
        format: Literal["chat", "responses"],
        options: Mapping[str, object],
        on_report: OnReport | None,
    ) -> None:
        refuse_wire_options(options)
        self._on_report = on_report
        self._path, self._key = _ROUTES[format]
        # The framework meets its server's rules. Some providers need a user's message first.
        options = {"server": "generic", "start_on_user": True, **options}
        self._proxy = Proxy(options)
        self.answers_recall = self._proxy.is_auto
        """Whether a `recall_placeholder` in a result is replaced by the answer."""

    def begin(
        self, model: str | None, fields: Mapping[str, Any], messages: Sequence[Mapping[str, Any]]
    ) -> Turn[Exchange]:
        fields = {**fields, **compaction_fields(messages)}
        body = dump({"model": model or "", **fields, self._key: list(messages)}, "request")
        return self._proxy.exchange(self._path, [], body)

    def prompt(self, exchange: Exchange) -> list[Sent] | None:
        """The messages to send, or `None` for those that were described."""
        if self._on_report and (report := exchange.native.report()):
            self._on_report(json.loads(report))
        body = exchange.native.body()
        if body is None:
            return None
        return list(map(Sent, exchange.native.origins(), json.loads(body)[self._key]))


def after_error(
    exchange: Exchange, error: Exception, overflow: type[Exception]
) -> Turn[Next] | None:
    """The work that gives "resend" if another prompt may succeed, or `None` if none could.

    `overflow` is the framework's own exception for a prompt that is too long. A framework knows the
    words of only some servers, and we may not know all of its.
    """
    said = response_text(error)
    if isinstance(error, overflow) or _native.is_overflow(said):
        # With this status, any text is an overflow.
        return exchange.next(413, response_body(error))
    return exchange.next(400, response_body(error)) if _native.refuses_thinking(said) else None
