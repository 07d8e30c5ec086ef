"""The tool with which a model looks up what has left its prompt."""

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import translating
from ._json import response_text
from ._options import Format


def recall_tool(format: Format = "chat") -> Any:
    """The tool with which a model looks up what has left its prompt, for a request's `tools`."""
    # It is a dict, but each SDK's `tools` has a type of its own, which a plain dict is not.
    return json.loads(translating(lambda: _native.recall_tool(format)))


def recall_placeholder(arguments: str | Mapping[str, Any]) -> str:
    """What to return for a call of `recall_tool` where there is no session or conversation at hand.

    It is one short line. The next prompt that is made under `auto` has the answer in its place.
    """
    return _native.recall_placeholder(response_text(arguments))
