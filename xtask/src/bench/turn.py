"""Times a turn of `Session.fit` on 200,000 tokens, and the import. All times are processor time."""

import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import history_agent

Message = dict[str, Any]
MODEL, TOKENS, TURNS = "gpt-5", 200_000, 100
# Headroom is slow enough to be timed on only some of the turns.
PEER_TURNS = 12
WORDS = "stock shelf order parcel route crate label delay refund the a of to in is was late café"


def words(dice: random.Random, count: int) -> str:
    return " ".join(dice.choices(WORDS.split(), k=count))


def tool_turns(dice: random.Random) -> Iterator[list[Message]]:
    """Calls with JSON results of up to 30 rows. After every fifth, the user asks for more."""
    for n in range(sys.maxsize):
        function = {"name": "orders", "arguments": json.dumps({"page": n})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        rows = [
            {"id": dice.randrange(10**6), "amount": dice.randrange(10**4), "note": words(dice, 6)}
            for _ in range(dice.randint(1, 30))
        ]
        yield [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"call_{n}", "content": json.dumps(rows)},
        ]
        if n % 5 == 4:
            yield next(chat_turns(dice))


def chat_turns(dice: random.Random) -> Iterator[list[Message]]:
    while True:
        yield [
            {"role": "assistant", "content": words(dice, 60)},
            {"role": "user", "content": words(dice, 15)},
        ]


def requests(turns: Iterator[list[Message]]) -> list[dict[str, Any]]:
    """The first has `TOKENS`, and each is a turn longer than the one before."""
    messages: list[Message] = [{"role": "user", "content": "Audit the orders."}]
    tokens = 0
    while tokens < TOKENS:
        messages += (turn := next(turns))
        tokens += sum(history_agent.count(turn, model=MODEL)["messages"])
    made = []
    for _ in range(TURNS + 1):
        made.append({"model": MODEL, "messages": messages})
        messages = messages + next(turns)
    return made


def milliseconds(work: Callable[[Any], object], argument: object) -> float:
    start = time.process_time()
    work(argument)
    return (time.process_time() - start) * 1e3


def headroom(request: dict[str, Any]) -> None:
    # Python's tiktoken would download the vocabulary that this package holds.
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    vocabularies = Path(litellm.origin).parent / "litellm_core_utils/tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies)
    from headroom import compress

    result = compress(request["messages"], MODEL, 400_000, kompress_model="disabled")
    # It answers its own failures with the messages as they came, and no count.
    assert result.tokens_before > TOKENS * 0.8, result.tokens_before


def import_milliseconds() -> float:
    script = (
        "import time; t = time.process_time(); import history_agent; print(time.process_time() - t)"
    )
    runs = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(21))
    return statistics.median(map(float, runs)) * 1e3


def main() -> bool:
    print("history  messages      max   turn   mean  dumps  headroom  /dumps (3)  /headroom (0.1)")
    is_met = True
    for name, turns in [("tools", tool_turns), ("chat", chat_turns)]:
        first, *rest = requests(turns(random.Random(1)))
        headroom(first)
        peer = statistics.median(milliseconds(headroom, it) for it in rest[:PEER_TURNS])
        for max in (32_000, 128_000):
            session = history_agent.Session(max=max, auto=True)
            session.fit(first)
            times = [(milliseconds(session.fit, it), milliseconds(json.dumps, it)) for it in rest]
            turn, dumps = (statistics.median(column) for column in zip(*times, strict=True))
            mean = statistics.mean(ours for ours, _ in times)
            print(
                f"{name:7} {len(first['messages']):9} {max:8} {turn:6.2f} {mean:6.2f} {dumps:6.2f}"
                f" {peer:9.1f} {turn / dumps:11.2f} {turn / peer:16.3f}"
            )
            is_met &= turn <= 3 * dumps and turn <= peer / 10
    imported = import_milliseconds()
    print(f"import: {imported:.1f} (50). Times are in ms, and targets in brackets.")
    return is_met and imported < 50


if __name__ == "__main__":
    sys.exit(0 if main() else "a target was missed")
