"""Holds 200 streamed conversations through the proxy for a minute, while the upstream misbehaves.

The argument is the path of the command. Each request says what the upstream is to do with it, so
its client knows exactly what has to arrive. The memory is read from Linux's /proc.
"""

import asyncio
import json
import os
import random
import re
import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

CLIENTS, SECONDS, EVENTS = 200, 60, 12
MAX_TOKENS, MEMORY = 2_000, 20_000_000
# The requests and streams under way are not part of `--memory`.
MEMORY_A_STREAM = 250_000
# Nor are the threads that make prompts.
MEMORY_OF_THREADS = (len(os.sched_getaffinity(0)) + 14) * 1_000_000
PLANS = {
    "whole": 14,
    "stall": 2,
    "late": 1,
    "reset": 1,
    "silence": 1,
    "429": 1,
    "500": 1,
    "leave": 1,
}

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
seen: Counter[str] = Counter()
faults: list[str] = []


def events(tag: str) -> list[bytes]:
    deltas = [{"delta": {"content": f"{tag}:{n} "}} for n in range(EVENTS)]
    chunks = [{"choices": [it]} for it in [*deltas, {"delta": {}, "finish_reason": "stop"}]]
    return [f"data: {it}\n\n".encode() for it in [*map(json.dumps, chunks), "[DONE]"]]


async def read_head(reader: Reader) -> tuple[str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    return first, {name.lower(): it for name, _, it in (line.partition(": ") for line in lines)}


async def upstream(reader: Reader, writer: Writer) -> None:
    _, headers = await read_head(reader)
    body = (await reader.readexactly(int(headers["content-length"]))).decode()
    plan, tag = headers["x-plan"], headers["x-tag"]
    if set(re.findall(r"topic-\d+-\d+", body)) != {tag.partition("/")[0]} or tag not in body:
        faults.append(f"the prompt of {tag} lacks its question, or has another's text")
    if len(body) > MAX_TOKENS * 6:
        faults.append(f"the prompt of {tag} was not compacted")

    close = "connection: close\r\n\r\n"
    await asyncio.sleep(3 * (plan == "late"))
    if plan.isdigit():
        head = f"HTTP/1.1 {plan} No\r\nretry-after: 7\r\ncontent-length: {len(tag)}\r\n"
        writer.write(f"{head}{close}{tag}".encode())
    elif plan != "silence":
        head = (
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n"
        )
        writer.write(f"{head}{close}".encode())
        for n, event in enumerate([*events(tag), b""]):
            await asyncio.sleep(5 if plan == "stall" and n == 3 else 0.1)
            if n == 3 and plan == "leave":
                await expect_hang_up(reader, tag)
                break
            if n == 3 and plan == "reset":
                # With no time to linger, closing sends a reset.
                linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(*linger)
                break
            writer.write(b"%x\r\n%b\r\n" % (len(event), event))
    writer.close()


async def expect_hang_up(reader: Reader, tag: str) -> None:
    try:
        await asyncio.wait_for(reader.read(), 30)
    except ConnectionError:
        pass
    except TimeoutError:
        faults.append(f"the upstream request of {tag} outlived its client")


async def read_stream(reader: Reader, leaves: bool) -> tuple[bytes, bool]:
    """What arrived, and whether the stream came to its proper end."""
    body = b""
    try:
        while size := int(await reader.readuntil(b"\r\n"), 16):
            body += (await reader.readexactly(size + 2))[:-2]
            if leaves:
                return body, False
    except (asyncio.IncompleteReadError, ConnectionError):
        return body, False
    return body, True


async def ask(port: int, messages: list[dict[str, str]], tag: str, plan: str) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = json.dumps({"model": "gpt-5", "stream": True, "messages": messages})
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nx-tag: {tag}\r\nx-plan: {plan}"
    )
    # Each client has its own key, so that all the threads that make prompts are used.
    head += f"\r\nauthorization: Bearer made-up-{tag.split('-')[1]}"
    writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
    first, headers = await read_head(reader)
    status, whole = first.split()[1], b"".join(events(tag))
    if plan == "silence":
        is_right = status == "502"
    elif plan.isdigit():
        text = (await reader.readexactly(int(headers["content-length"]))).decode()
        is_right = (status, headers["retry-after"], text) == (plan, "7", tag)
    else:
        stream, has_ended = await read_stream(reader, plan == "leave")
        is_cut = plan in ("reset", "leave")
        is_right = status == "200" and has_ended != is_cut
        is_right &= whole.startswith(stream) if is_cut else whole == stream
    writer.close()
    if not is_right:
        faults.append(f"{tag} did not get what the upstream sent ({plan}): {first} {headers}")
    seen.update([plan, headers.get("x-history", "none").partition(";")[0]])


def conversations(client: int, dice: random.Random) -> Iterator[tuple[str, list[dict[str, str]]]]:
    """Each request and its tag. Conversations end soon, so that the proxy has to forget some."""
    for number in range(sys.maxsize):
        messages = [{"role": "system", "content": "Be brief."}]
        for turn in range(dice.randint(3, 12)):
            tag = f"topic-{client}-{number}/{turn}"
            orders = " ".join(f"order {dice.randrange(10**6)} is late." for _ in range(70))
            messages.append({"role": "user", "content": f"{tag}: {orders}"})
            yield tag, messages
            messages.append({"role": "assistant", "content": f"{tag} is noted."})


async def converse(port: int, client: int, seconds: float) -> None:
    dice, end = random.Random(client), time.monotonic() + seconds
    for tag, messages in conversations(client, dice):
        [plan] = dice.choices(list(PLANS), list(PLANS.values()))
        await asyncio.wait_for(ask(port, messages, tag, plan), 120)
        if time.monotonic() > end:
            return


def resident(pid: int, field: str) -> int:
    line = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert line
    return int(line[1]) * 1024


async def main(command: str) -> None:
    server = await asyncio.start_server(upstream, "127.0.0.1", 0, backlog=CLIENTS)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    options = f"proxy --listen 0 --upstream {url} --max {MAX_TOKENS} --memory {MEMORY}"
    pipe = asyncio.subprocess.PIPE
    proxy = await asyncio.create_subprocess_exec(command, *options.split(), stderr=pipe)
    assert proxy.stderr
    try:
        port = int(re.findall(rb":(\d+),", await proxy.stderr.readline())[0])
        said = asyncio.create_task(proxy.stderr.read())
        # This loads the vocabulary, so that only the conversations count as growth.
        await converse(port, CLIENTS, 0)
        before = resident(proxy.pid, "VmRSS")
        await asyncio.gather(*(converse(port, client, SECONDS) for client in range(CLIENTS)))
        grown = resident(proxy.pid, "VmHWM") - before
    finally:
        proxy.terminate()
        await proxy.wait()

    bound = MEMORY + MEMORY_OF_THREADS + CLIENTS * MEMORY_A_STREAM
    print(f"{sum(seen[plan] for plan in PLANS)} requests: {dict(seen)}")
    print(
        f"memory grew from {before / 1e6:.0f} MB by {grown / 1e6:.0f} (at most {bound / 1e6:.0f})"
    )
    faults.extend(f"no request was {it}" for it in [*PLANS, "compacted"] if not seen[it])
    faults.extend(["the memory passed its bound"] * (grown > bound))
    faults.extend(["the proxy logged a message's text"] * (b"topic-" in await said))
    sys.exit("\n".join(faults[:20]) or proxy.returncode)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
