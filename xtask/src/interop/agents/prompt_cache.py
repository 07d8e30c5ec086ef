"""Bills prompts by the providers' documented rules of caching.

Prices are multiples of the price of an uncached input token. No entry expires, since no pause in a
run is as long as the shortest lifetime, which is five minutes.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from prompt_blocks import Block, prefix_hashes, tokens_of
from replies import Json

LOOK_BACK = 20


@dataclass
class Boundaries:
    """Indices of blocks. The prefix that ends with such a block is looked up, or is stored."""

    reads: list[int]
    writes: list[int]


def anthropic(prompt: list[Block], body: Json) -> Boundaries:
    """Writes only at breakpoints, and looks back 20 positions from each."""
    writes = [index for index, it in enumerate(prompt) if it.marker]
    if "cache_control" in body:
        writes.append(len(prompt) - 1)
    # A run of calls, or of results, is one position.
    positions = list(
        accumulate(
            not (it.kind in ("tool_use", "tool_result") and it.kind == prompt[index - 1].kind)
            for index, it in enumerate(prompt)
        )
    )
    reads = [
        index
        for end in writes
        for index in range(end + 1)
        if positions[end] - positions[index] < LOOK_BACK
    ]
    return Boundaries(reads, writes)


def openai(prompt: list[Block], body: Json) -> Boundaries:
    """GPT-5.6 and later, in the default mode: one implicit breakpoint, and any explicit ones."""
    explicit = [index for index, it in enumerate(prompt) if it.marker]
    opening = next(at for at, it in enumerate(prompt) if it.role not in ("head", "developer")) - 1
    # The ends of the user's messages and of results.
    ends = [
        index
        for index, it in enumerate(prompt)
        if (it.role == "user" or it.kind.endswith("_output"))
        and (index + 1 == len(prompt) or prompt[index + 1].starts is not None)
    ]
    reads = [*explicit[:2], *explicit[-50:], *ends[-LOOK_BACK - 1 :], max(opening, 0)]
    return Boundaries(reads, [*explicit[-3:], ends[-1]])


def gemini(prompt: list[Block], body: Json) -> Boundaries:
    """Any prefix that was sent before. This is the best case, since Google promises no hit."""
    everywhere = list(range(len(prompt)))
    return Boundaries(everywhere, everywhere)


@dataclass
class Terms:
    boundaries: Callable[[list[Block], Json], Boundaries]
    # A prefix with fewer tokens is not stored.
    minimum: int
    read_price: float
    # For the default lifetime, which all four agents use.
    write_price: float
    # Whether a hit can end inside a text, and not only at the end of a block.
    ends_anywhere: bool = False


TERMS = {
    "claude-opus-5-5": Terms(anthropic, 512, 0.05, 1.25),
    "claude-sonnet-4-5": Terms(anthropic, 1024, 0.1, 1.25),
    "gpt-6.1-sol": Terms(openai, 1024, 0.05, 1.25),
    "gemini-3.1-pro-preview": Terms(gemini, 4096, 0.1, 1.0, ends_anywhere=True),
}


@dataclass
class Cache:
    terms: Terms
    entries: set[str] = field(default_factory=set)
    # The texts that have followed each entry.
    texts_after: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Tokens of all prompts so far.
    read: int = 0
    written: int = 0
    uncached: int = 0

    def charge(self, prompt: list[Block], body: Json) -> int:
        """Adds `prompt` to the bill, and returns how many of its tokens came from the cache."""
        hashes, sizes = prefix_hashes(prompt), list(accumulate(it.tokens for it in prompt))
        boundaries = self.terms.boundaries(prompt, body)
        hit = max((at for at in boundaries.reads if hashes[at] in self.entries), default=None)
        read = 0 if hit is None else sizes[hit]
        if self.terms.ends_anywhere:
            if hit is not None and hit + 1 < len(prompt):
                read += self.shared_start(hashes[hit], prompt[hit + 1].text)
            for entry, following in zip(hashes, prompt[1:], strict=False):
                self.texts_after[entry].add(following.text)
        writes = [at for at in boundaries.writes if sizes[at] >= self.terms.minimum]
        stored = max([read, *(sizes[at] for at in writes)])
        self.entries.update(hashes[at] for at in writes)
        self.read += read
        self.written += stored - read
        self.uncached += sizes[-1] - stored
        return read

    def shared_start(self, entry: str, text: str) -> int:
        """The most tokens at the start of `text` that have followed `entry` before."""
        shared = (os.path.commonprefix([text, it]) for it in self.texts_after[entry])
        return max(map(tokens_of, shared), default=0)

    def bill(self) -> float:
        terms = self.terms
        return self.read * terms.read_price + self.written * terms.write_price + self.uncached
