"""What Anthropic's Messages API refuses in the order and the form of messages."""

from itertools import groupby, pairwise, takewhile

from prompt_blocks import Block, as_list, tool_references
from provider import Refusal, Request
from replies import Json

MAX_BREAKPOINTS = 4


def check(request: Request, prompt: list[Block]) -> None:
    # A system message with no content only sets the effort, and may stand anywhere.
    messages = [it for it in request.messages if it["content"] or it["role"] != "system"]
    # Consecutive messages with one role are one turn.
    turns = [
        (role, [block for it in run for block in as_list(it["content"])])
        for role, run in groupby(messages, lambda it: str(it["role"]))
    ]
    check_system_messages([role for role, _ in turns])
    check_results([blocks for _, blocks in turns])

    if not all(it["content"] for it in messages):
        raise Refusal("all messages must have non-empty content")
    if any(it.kind == "text" and not it.content["text"].strip() for it in prompt):
        raise Refusal("text content blocks must contain non-whitespace text")
    if not all(it["declaration"] for it in tool_references(prompt)):
        raise Refusal("a tool reference names a tool that is not in `tools`")

    marked = [it for it in prompt if it.marker]
    if len(marked) + ("cache_control" in request.body) > MAX_BREAKPOINTS:
        raise Refusal(f"a maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided")
    if any(it.kind == "thinking" for it in marked):
        raise Refusal("a thinking block cannot have cache_control")


def check_system_messages(roles: list[str]) -> None:
    for before, after in pairwise(["start", *roles]):
        if after == "system" and before != "user":
            raise Refusal("a system message must follow a user turn")
        if before == "system" and after != "assistant":
            raise Refusal("a system message must precede an assistant turn, or be the last")


def check_results(turns: list[list[Json]]) -> None:
    for before, after in pairwise(turns):
        calls = {it["id"] for it in before if it["type"] == "tool_use"}
        leading = takewhile(lambda it: it["type"] == "tool_result", after)
        if calls != {it["tool_use_id"] for it in leading}:
            raise Refusal("the turn after tool_use blocks must start with their tool_result blocks")
