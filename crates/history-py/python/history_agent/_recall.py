"""The tool with which a model looks up what has left its prompt."""

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import translating
from ._json import response_text
from ._options import Format


def recall_tool(format: Format = "chat", *, across: bool = False) -> Any:
    """The tool with which a model looks up what has left its prompt, for a request's `tools`.

    With `across`, it tells the model that it also reads the user's other conversations. Answer its
    calls with `Conversation.recall(arguments, across=True)`.
    """
    # It is a dict, but each SDK's `tools` has a type of its own, which a plain dict is not.
    return json.loads(translating(lambda: _native.recall_tool(format, across)))


def recall_placeholder(arguments: str | Mapping[str, Any]) -> str:
    """What to return for a call of `recall_tool` where there is no session or conversation at hand.

    It is one short line. The next prompt that is made under `auto` has the answer in its place.
    """
    return _native.recall_placeholder(response_text(arguments))
