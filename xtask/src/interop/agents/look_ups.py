"""Chooses a look-up as a model would: the way and the handle both come from the prompt."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prompt_blocks import record_in
from replies import Json

# A tool's name and its arguments.
Call = tuple[str, Json | str]
# Makes the call that runs a command. It is given the name of the shell's tool, and the command.
Shell = Callable[[str, str], Call]


class CannotLookUp(Exception):
    """The prompt gives the model no reason or no means to look up. The message says which."""


@dataclass
class LookUp:
    """A step in which the model wants something from a page that it read long ago."""

    path: str
    page: str
    # "handle" is the one beside the call in the record, and "hit" the one that a search just gave.
    by: Literal["handle", "words", "hit"]

    def choose(self, prompt: str, shell: Shell | None) -> tuple[Call, str]:
        """Returns the call, and a text that `prompt` lacks and the next prompt must have."""
        missing = [line for line in self.page.splitlines() if line not in prompt]
        if not missing:
            raise CannotLookUp(f"still has all of {self.path}, so no look-up is tested")
        if self.by == "words":
            line = missing[len(missing) // 2]
            entry_number, _, _ = line.partition(":")
            return call_for(entry_number, prompt, shell), line
        handle = (
            self.handle_in_record(prompt) if self.by == "handle" else self.handle_of_hit(prompt)
        )
        return call_for(handle, prompt, shell), self.page

    def handle_in_record(self, prompt: str) -> str:
        if found := re.search(rf"{re.escape(self.path)}.*?\[(h\d+)\]", record_in(prompt)):
            return found[1]
        raise CannotLookUp(f"has no handle for {self.path} in its record")

    def handle_of_hit(self, prompt: str) -> str:
        """The handle of the passage from this page, in the newest answer to a look-up."""
        answer = "".join(prompt.split("[Recalled;")[1:][-1:])
        _, *hits = re.split(r"^(h\d+) ", answer, flags=re.MULTILINE)
        for handle, passage in zip(hits[::2], hits[1::2], strict=True):
            if any(line in passage for line in self.page.splitlines()):
                return handle
        raise CannotLookUp(f"has no passage of {self.path} with a handle in the search's answer")


def call_for(query: str, prompt: str, shell: Shell | None) -> Call:
    """Follows the record's example, with `query` in place of the example's handle."""
    record = record_in(prompt)
    if found := re.search(r"call (\S+) with the query `h\d+`", record):
        return found[1], {"query": query}
    if found := re.search(r"run `([^`]+) h\d+` with (\w+)", record):
        if shell is None:
            raise CannotLookUp("tells an agent that has no shell to run a command")
        return shell(found[2], f"{found[1]} {query}")
    raise CannotLookUp("has no record that says how to look up")
