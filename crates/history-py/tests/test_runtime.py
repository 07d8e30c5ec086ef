"""Threads, cancellation, Ctrl-C, forks and the interpreter's exit."""

import asyncio
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import history_agent as ha
from histories import run

ASK = {"role": "user", "content": "Stock of A7?"}
PRELUDE = f"""
import asyncio, os, sys, threading
import history_agent as ha
from histories import run
ASK = {ASK}
"""


def start(script, *arguments):
    program = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(program, cwd=Path(__file__).parent, text=True, **pipes)


def finish(process):
    """Its exit status, output and errors. One that hangs fails the test."""
    try:
        output = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, *output


@pytest.fixture
def silent():
    """A summarizing endpoint that accepts a connection and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/v1"


def test_other_threads_run_while_a_call_waits(tmp_path):
    chat = ha.Conversation(tmp_path / "agent.db", "c1")
    chat.push(ASK)
    other = sqlite3.connect(tmp_path / "agent.db", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    # The push can end only once this thread has had the GIL.
    threading.Timer(0.2, other.rollback).start()
    assert chat.push(ASK) == "h2"


def test_threads_and_their_event_loops_share_a_session_and_a_conversation(tmp_path):
    session, chat = ha.Session(max=1_500), ha.Conversation(tmp_path / "agent.db", "c1")

    def work(n):
        chat.push(ASK)
        return asyncio.run(session.afit(run(n))) if n % 2 else session.fit(run(n))

    with ThreadPoolExecutor(8) as pool:
        prompts = list(pool.map(work, range(24)))
    assert prompts == [ha.compact(run(n), max=1_500, stable=True) for n in range(24)]
    assert len(chat.messages()) == 24


def test_a_cancelled_call_cancels_its_summarizer_and_saves_nothing_of_that_compaction():
    async def main():
        asked, answers = asyncio.Event(), [asyncio.Future(), asyncio.sleep(0, "The second try.")]
        first = answers[0]

        async def summarize(fold):
            asked.set()
            return await answers.pop(0)

        session = ha.Session(max=2_000, target=1_000, summarize=summarize)
        task = asyncio.create_task(session.afit(run(14)))
        await asked.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert first.cancelled()
        assert "The second try." in (await session.afit(run(14))).report["summary"]

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_cancelled_call_stops_computing():
    async def main():
        session, history = ha.Session(max=1_500), run(300)
        task = asyncio.create_task(session.afit(history))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        # This waits for the session, which the cancelled call holds for as long as it runs.
        covered = json.loads(await session.acheckpoint())["covers"]["messages"]
        assert covered < len(history["messages"])

    asyncio.run(main())


@pytest.mark.parametrize("call", ["session.fit(run(20))", "asyncio.run(session.afit(run(20)))"])
def test_ctrl_c_ends_a_call_and_its_request_and_the_session_goes_on(silent, call):
    server, url = silent
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
session = ha.Session(max=2_000, summarize="model", summary_url=sys.argv[1], summary_timeout=600)
try:
    {call}
except KeyboardInterrupt:
    print(len(session.fit([ASK])))
"""
    process = start(script, url)
    with server.accept()[0]:
        process.send_signal(signal.SIGINT)
        assert finish(process) == (0, "1\n", "")


def test_the_interpreter_exits_cleanly_while_calls_run(silent):
    script = """
model = ha.Session(max=2_000, summarize="model", summary_url=sys.argv[1], summary_timeout=600)
busy = threading.Semaphore(0)
def spin(fold):
    busy.release()
    while True: pass
def again():
    while True:
        asyncio.run(ha.acount(run(3)))
        ha.count(run(3))
        busy.release()
for work in [lambda: model.fit(run(20)), lambda: ha.compact(run(20), max=2_000, summarize=spin)]:
    threading.Thread(target=work, daemon=True).start()
busy.acquire()
threading.Thread(target=again, daemon=True).start()
busy.acquire()
"""
    assert finish(start(script, silent[1])) == (0, "", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_children_use_what_their_busy_parent_made_and_outlive_its_connection(tmp_path, store):
    address = tmp_path / "agent.db"
    if store == "postgres":
        address = os.environ.get("HISTORY_POSTGRES") or pytest.skip("there is no Postgres")
    script = """
import multiprocessing, warnings
warnings.filterwarnings("ignore", category=DeprecationWarning)
chat, session = ha.Conversation(sys.argv[1], f"fork-{os.getpid()}"), ha.Session(max=1_500)
name, expected = chat.name, asyncio.run(session.afit(run(12)))
forks = multiprocessing.get_context("fork")
opened, closed, stop, pushed = forks.Semaphore(0), forks.Event(), threading.Event(), []

def keep_busy():
    while not stop.is_set():
        pushed.append(chat.push(ASK))
        session.fit(run(12))

def child():
    assert session.fit(run(12)) == asyncio.run(session.afit(run(12))) == expected
    chat.push(ASK)
    opened.release()
    closed.wait()
    chat.push(ASK)

pushed.append(chat.push(ASK))
thread = threading.Thread(target=keep_busy)
thread.start()
children = [forks.Process(target=child) for _ in range(4)]
for it in children: it.start()
for it in children: opened.acquire()
stop.set()
thread.join()
del chat
closed.set()
for it in children: it.join()
stored = ha.Conversation(sys.argv[1], name).messages()
print([it.exitcode for it in children], len(stored) - len(pushed))
"""
    assert finish(start(script, address)) == (0, "[0, 0, 0, 0] 8\n", "")
