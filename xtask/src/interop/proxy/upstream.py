"""A scripted provider with a small context, for the four APIs.

Each key is one conversation. The model calls the tool that it is offered, step after step, and then
says that it is done. It refuses what a provider would: a prompt that is too long, and calls and
results that do not pair up.
"""

import json
import os
from dataclasses import dataclass, field
from typing import Any

from provider import Provider, Refusal, Request, objects, overflow, unpaired
from replies import Json, Reply

TASK = "Audit the ledger for order QX-4471"
DONE = "The audit is done."
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@dataclass
class Conversation:
    """What the provider has seen under one key."""

    steps: int = 0
    overflows: int = 0
    rewrites: int = 0
    faults: list[str] = field(default_factory=list)
    last: str = field(default="", repr=False)


def choose_call(tools: Any, step: int, steps: int) -> tuple[str | None, Json]:
    names = [it["name"] for it in objects(tools) if isinstance(it.get("name"), str)]
    if "bash" not in names:
        return (None, {}) if step > steps else (names[0], {"page": step})
    # This is mini-swe-agent, which ends only by a command.
    work = f"seq -f 'entry %g of the ledger' {step}000 {step}120"
    return "bash", {"command": FINISH if step > steps else work}


class Upstream(Provider):
    def __init__(self, limit: int, steps: int) -> None:
        self.limit, self.steps = limit, steps
        self.conversations: dict[str, Conversation] = {}
        super().__init__()

    def answer(self, request: Request) -> Reply:
        seen = self.conversations.setdefault(request.key, Conversation())
        body, messages = request.body, request.messages
        rest = [body.get(name) for name in ["tools", "system", "instructions", "systemInstruction"]]
        for it in objects(messages):
            it.pop("cache_control", None)
            # LiteLLM makes a result's string a text block for as long as it holds the marker.
            match it:
                case {"type": "tool_result", "content": [{"type": "text", "text": text}]}:
                    it["content"] = text
        prompt = json.dumps([rest, messages], separators=(",", ":"))[:-2]
        tokens = len(prompt) // 4
        if fault := unpaired(messages) or (TASK not in prompt and "the task is gone"):
            seen.faults.append(fault)
            raise Refusal(fault)
        if tokens > self.limit:
            seen.overflows += 1
            raise Refusal(overflow(request.path, tokens, self.limit))

        cached = len(os.path.commonprefix([seen.last, prompt])) // 4
        seen.rewrites += not prompt.startswith(seen.last)
        seen.steps, seen.last = seen.steps + 1, prompt
        tool, arguments = choose_call(body.get("tools"), seen.steps, self.steps)
        text = f"Step {seen.steps}." if tool else DONE
        return Reply(str(seen.steps), text, tool, arguments, tokens, cached)
