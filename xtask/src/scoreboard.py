"""Replays conversations through `history-cli replay` and LangChain, and scores the prompts.

Usage: BINARY FOLDER... -- [OPTIONS]. docs/measurements.md defines the figures.
"""

import functools
import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tiktoken
from langchain_core import messages as lc

Message = dict[str, Any]
Messages = list[Message]
Tally = defaultdict[str, float]
Trimmer = Callable[[Messages, int], list[Messages]]

CACHE_READ, CACHE_WRITE = 0.1, 1.25
FRAMING = 8  # tokens that a trimmer may reserve for the request itself
ENCODING = tiktoken.get_encoding("o200k_base")


@functools.cache
def text_tokens(text: str) -> int:
    return len(ENCODING.encode_ordinary(text))


def calls(message: Message) -> list[Any]:
    return message.get("tool_calls") or []


def texts(message: Message) -> Iterator[str]:
    content = message.get("content") or ""
    yield content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    for call in calls(message):
        yield call["function"]["name"]
        yield call["function"]["arguments"]


def tokens(messages: Iterable[Message]) -> int:
    return sum(3 + sum(map(text_tokens, texts(message))) for message in messages)


def flat(messages: Messages) -> str:
    return "\n".join(text for message in messages for text in texts(message))


@functools.cache
def phrases(text: str) -> frozenset[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return frozenset(zip(words, words[1:], words[2:], strict=False))


def asked_share(history: Messages, prompt: Messages) -> float:
    visible = {phrase for m in prompt if m["role"] != "tool" for phrase in phrases(flat([m]))}
    requests = {phrases(flat([m])) for m in history if m["role"] == "user"} - {frozenset()}
    return (
        sum(len(request & visible) / len(request) for request in requests) / len(requests)
        if requests
        else 1
    )


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def reused_values(reply: Message, history: Messages) -> set[str]:
    system, earlier, found = flat(history[:1]), flat(history[1:]), set()
    for call in calls(reply):
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            continue
        for value in leaves(arguments):
            is_word = value.isalpha() and not value.isupper()
            is_exact = 4 <= len(value) <= 200 and "\n" not in value and not is_word
            if is_exact and value in earlier and value not in system:
                found.add(value)
    return found


def paired(prompt: Messages) -> bool:
    waiting: list[str] = []
    for message in prompt:
        if message["role"] != "tool":
            if waiting:
                return False
            waiting = [call["id"] for call in calls(message)]
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            return False
    return not waiting


def latest_user(history: Messages) -> Message:
    return next(message for message in reversed(history) if message["role"] == "user")


def smallest_prompt(history: Messages) -> Messages:
    start = max(i for i, message in enumerate(history) if message["role"] != "tool")
    task = [] if history[start]["role"] == "user" else [latest_user(history)]
    return history[:1] + task + history[start:]


def turns(messages: Messages) -> list[int]:
    return [i for i, message in enumerate(messages) if message["role"] == "assistant"]


def whole_history(messages: Messages, _budget: int) -> list[Messages]:
    return [messages[:end] for end in turns(messages)]


def langchain(messages: Messages, budget: int) -> list[Messages]:
    """The only setting found under which it never breaks a prompt."""
    kinds = {"system": lc.SystemMessage, "user": lc.HumanMessage, "assistant": lc.AIMessage}
    native = [
        kinds[m["role"]]("", id=str(i))
        if m["role"] in kinds
        else lc.ToolMessage("", id=str(i), tool_call_id="")
        for i, m in enumerate(messages)
    ]
    trim = functools.partial(
        lc.trim_messages,
        max_tokens=budget,
        token_counter=lambda kept: sum(messages[int(m.id)]["token_count"] for m in kept),
        include_system=True,
        start_on=("human", "ai"),
    )
    return [[messages[int(m.id)] for m in trim(native[:end])] for end in turns(messages)]


def product(binary: str, options: list[str], messages: Messages, budget: int) -> list[Messages]:
    target = (tokens(messages[:1]) + budget) // 2
    with tempfile.TemporaryDirectory() as folder:
        source, prompts = Path(folder, "in.json"), Path(folder, "prompts.jsonl")
        source.write_text(json.dumps({"messages": messages}))
        command = [binary, "replay", str(source), "--prompts", str(prompts)]
        command += ["--max", str(budget), "--target", str(target)]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        if done.returncode not in (0, 3):
            sys.exit(f"history-cli replay exited {done.returncode}: {done.stderr.strip()[-300:]}")
        return [json.loads(line)["messages"] for line in prompts.read_bytes().splitlines()]


def score(messages: Messages, budget: int, prompts: list[Messages]) -> Iterator[dict[str, float]]:
    """The figures of each turn that is scored."""
    for end, (previous, prompt) in zip(
        turns(messages), itertools.pairwise([[], *prompts]), strict=True
    ):
        history = messages[:end]
        if tokens(history) <= budget or not paired(history):
            continue
        if tokens(smallest_prompt(history)) + FRAMING > budget:
            continue
        same = itertools.takewhile(lambda p: p[0] == p[1], zip(prompt, previous, strict=False))
        size, cached = tokens(prompt), tokens(message for message, _ in same)
        ends = prompt[:1] == history[:1] and prompt[-1:] == history[-1:]
        needed, visible = reused_values(messages[end], history), flat(prompt)
        yield {
            "turns": 1,
            "broken": not (size <= budget and paired(prompt) and ends),
            "no_latest": latest_user(history) not in prompt,
            "asked": asked_share(history, prompt),
            "sent": size,
            "cached": cached,
            "bill": cached * CACHE_READ + (size - cached) * CACHE_WRITE,
            "reusing": bool(needed),
            "grounded": bool(needed) and all(value in visible for value in needed),
        }


def runs(folder: Path) -> Iterator[tuple[Messages, int]]:
    """Each conversation, counted, at each of its two budgets."""
    fields = ("role", "content", "tool_calls", "tool_call_id")
    for file in sorted(folder.glob("*.jsonl")):
        for line in filter(bytes.strip, file.read_bytes().splitlines()):
            given = json.loads(line)["messages"]
            messages = [{k: m[k] for k in fields if m.get(k) is not None} for m in given]
            messages = [{**m, "token_count": tokens([m])} for m in messages]
            system = tokens(messages[:1])
            for share in (4, 2):
                yield messages, system + (tokens(messages) - system) // share


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else float("nan")


def show(name: str, rows: dict[str, Tally]) -> None:
    columns = ("broken %", "no latest %", "grounded %", "asked %", "cache hit %", "bill")
    heading = f"{name}, {rows['LangChain']['turns']:.0f} turns"
    print(f"\n{heading:32}" + "".join(f"{column:>13}" for column in columns))
    for who, tally in rows.items():
        figures = (
            100 * ratio(tally["broken"], tally["turns"]),
            100 * ratio(tally["no_latest"], tally["turns"]),
            100 * ratio(tally["grounded"], tally["reusing"]),
            100 * ratio(tally["asked"], tally["turns"]),
            100 * ratio(tally["cached"], tally["sent"]),
            ratio(tally["bill"], rows["LangChain"]["bill"]),
        )
        print(f"{who:32}" + "".join(f"{figure:13.2f}" for figure in figures))


def main(binary: str, *args: str) -> None:
    split = args.index("--")
    options = list(args[split + 1 :]) or ["--summarize", "digest"]
    trimmers: dict[str, Trimmer] = {
        "whole history": whole_history,
        "LangChain": langchain,
        "history": functools.partial(product, binary, options),
    }
    overall: dict[str, Tally] = {who: defaultdict(float) for who in trimmers}
    for folder in map(Path, args[:split]):
        if not (cases := list(runs(folder))):
            sys.exit(f"{folder} has no .jsonl file with a conversation on each line")
        rows: dict[str, Tally] = {who: defaultdict(float) for who in trimmers}
        for who, trimmer in trimmers.items():
            with ThreadPoolExecutor(2) as pool:
                replays = pool.map(trimmer, *zip(*cases, strict=True))
            for case, prompts in zip(cases, replays, strict=True):
                for turn in score(*case, prompts):
                    for name, figure in turn.items():
                        rows[who][name] += figure
                        overall[who][name] += figure
        show(folder.name, rows)
    show("all", overall)


if __name__ == "__main__":
    main(*sys.argv[1:])
