"""Made-up conversations."""

import json
import random

WORDS = (
    "stock shelf order parcel invoice route driver crate label weight delay refund depot scan "
    "the a of to in is was for with on at from by not all new late open full empty north south"
)
TOOL = {
    "type": "function",
    "function": {
        "name": "read",
        "description": "Reads a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
    },
}


def text(seed, words):
    """The same lines for the same seed, and other lines for another."""
    chosen = random.Random(seed).choices(WORDS.split(), k=words)
    return "\n".join(f"{seed}: " + " ".join(chosen[at : at + 12]) for at in range(0, words, 12))


def step(n, words=120):
    """A call and its result. Every fifth ends a turn, and the user asks for more."""
    function = {"name": "read", "arguments": json.dumps({"path": f"depot/{n}.txt"})}
    call = {"id": f"call_{n}", "type": "function", "function": function}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"call_{n}", "content": text(n, words)},
    ]
    if n % 5 == 4:
        messages.append(
            {"role": "assistant", "content": f"Depot {n} is in order – all café stock."}
        )
        messages.append({"role": "user", "content": f"Now check depot {n + 1}."})
    return messages


def run(steps, words=120):
    """A request whose history is that of a tool-using agent."""
    messages = [
        {"role": "system", "content": "You audit depots."},
        {"role": "user", "content": "Check every depot. My locker code is ZQ-481."},
    ]
    for n in range(steps):
        messages += step(n, words)
    return {"model": "gpt-5", "tools": [TOOL], "messages": messages}


def turns(request):
    """The request as it was before each of the model's replies."""
    messages = request["messages"]
    for at, message in enumerate(messages):
        if at and message["role"] == "assistant":
            yield {**request, "messages": messages[:at]}


# What the hosts are asked and held to. The whole history comes to about four times `MAX`.
MAX = 4_000
BUDGET = {"max": MAX, "auto": True}
SYSTEM = "You audit depots."
QUESTIONS = ["Check every depot. My locker code is ZQ-481.", *(f"Go on, {n}." for n in range(7))]


def read(path: str) -> str:
    """Reads a file."""
    return text(path, 200)
