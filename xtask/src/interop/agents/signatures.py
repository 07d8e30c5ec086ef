"""Signs thinking, and checks it as Anthropic's models that bind their thinking do.

The rules are from https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks
"""

import base64
import hashlib
from dataclasses import dataclass, replace
from functools import reduce

from prompt_blocks import Block
from provider import Refusal, Request

BINDS_THINKING = {"claude-opus-5-5"}
MISMATCH = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)


@dataclass(frozen=True)
class Origin:
    """What came before a thinking block when it was made."""

    # A hash of the tools, the system prompt and the messages, apart from their thinking.
    prefix: str = ""
    # The signature of the thinking block before it.
    previous: str | None = None

    def after(self, block: Block) -> "Origin":
        """The origin of thinking that would follow `block`."""
        if block.kind == "thinking":
            return Origin(self.prefix, block.content["signature"])
        # A reply starts at another block once its thinking is left out, which must not count.
        if block.role == "assistant":
            block = replace(block, starts=None)
        prefix = hashlib.sha256((self.prefix + block.canonical).encode()).hexdigest()
        return Origin(prefix, self.previous)


class Signer:
    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}

    def sign(self, prompt: list[Block]) -> str:
        """The signature for the thinking at the start of the reply to `prompt`."""
        signature = base64.b64encode(f"signature {len(self.origins):04}.".encode() * 4).decode()
        self.origins[signature] = reduce(Origin.after, prompt, Origin())
        return signature

    def check(self, request: Request, prompt: list[Block]) -> list[Block]:
        """Returns what the model reads: `prompt`, less any thinking that the API drops."""
        kept: list[Block] = []
        origin = Origin()
        for block in prompt:
            mismatch = block.kind == "thinking" and self.mismatch(block, origin)
            if not mismatch or request.body["model"] not in BINDS_THINKING:
                kept.append(block)
                origin = origin.after(block)
            elif not asks_to_drop(request):
                raise Refusal(f"{MISMATCH} {mismatch}")
        return kept

    def mismatch(self, thinking: Block, now: Origin) -> str | None:
        """Says how `now` differs from what the thinking was made after, if it does."""
        then = self.origins.get(thinking.content.get("signature", ""))
        if then is None:
            raise Refusal("Invalid `signature` in `thinking` block")
        if now.prefix != then.prefix:
            return "Content before it has changed."
        # The oldest thinking may be left out, so the first block may have had any before it.
        if now.previous not in (None, then.previous):
            return "Thinking before it was left out or put back."
        return None


def asks_to_drop(request: Request) -> bool:
    """Whether the client wants mismatched thinking dropped, and not refused. opencode does."""
    binding = request.body.get("thinking", {}).get("block_binding", {})
    is_set: bool = binding.get("prefix_mismatch_behavior") == "drop_block"
    return is_set and "thinking-binding-controls" in request.betas
