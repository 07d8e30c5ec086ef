"""A scripted provider with a small context, for the four APIs.

Each key is one conversation. The model calls the tool that it is offered, step after step, and then
says that it is done. It refuses what a provider would: a prompt that is too long, and calls and
results that do not pair up.
"""

import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import replies
from replies import Json, Reply

TASK = "Audit the ledger for order QX-4471"
DONE = "The audit is done."
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"

# The field that holds the command, in the tools of the coding agents.
SHELLS = {"bash": "command", "exec_command": "cmd"}

KEY_HEADERS = ["x-goog-api-key", "x-api-key", "api-key", "authorization"]

APIS = {
    "/chat/completions": ("messages", replies.chat),
    "/responses": ("input", replies.responses),
    "/messages": ("messages", replies.anthropic),
    "enerateContent": ("contents", replies.gemini),
}


@dataclass
class Conversation:
    """What the provider has seen under one key."""

    steps: int = 0
    overflows: int = 0
    rewrites: int = 0
    faults: list[str] = field(default_factory=list)
    last: str = field(default="", repr=False)


def objects(value: Any) -> list[Json]:
    """Every object in `value`, in the order of the text."""
    if isinstance(value, dict):
        return [value, *objects(list(value.values()))]
    return [it for item in value for it in objects(item)] if isinstance(value, list) else []


def unpaired(messages: list[Json]) -> str | None:
    open_calls: list[str] = []
    for it in objects(messages):
        kind = it.get("type")
        if kind in ("function", "tool_use", "function_call"):
            open_calls.append(it.get("call_id") or it["id"])
        elif "functionCall" in it:
            open_calls.append(it["functionCall"]["name"])
        elif answered := (
            it.get("tool_call_id")
            or it.get("tool_use_id")
            or it.get("call_id")
            or it.get("functionResponse", {}).get("name")
        ):
            if answered not in open_calls:
                return f"the result for {answered} follows no call"
            open_calls.remove(answered)
    return f"the call {open_calls[0]} has no result" if open_calls else None


def overflow(path: str, tokens: int, limit: int) -> str:
    """In each provider's words. Responses gives no figures."""
    if path.endswith("/responses"):
        return "Your input exceeds the context window of this model."
    if path.endswith("/messages"):
        return f"prompt is too long: {tokens} tokens > {limit} maximum"
    if path.endswith("/completions"):
        return (
            f"This model's maximum context length is {limit} tokens. "
            f"However, your messages resulted in {tokens} tokens."
        )
    return (
        f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit})."
    )


def choose_call(tools: Any, step: int, steps: int) -> tuple[str | None, Json]:
    names = [it["name"] for it in objects(tools) if isinstance(it.get("name"), str)]
    shell = next((name for name in names if name in SHELLS), None)
    if step > steps:
        # mini-swe-agent ends only by this command.
        return ("bash", {"command": FINISH}) if shell == "bash" else (None, {})
    if shell:
        return shell, {SHELLS[shell]: f"seq -f 'entry %g of the ledger' {step}000 {step}120"}
    return names[0], {"page": step}


class Upstream(ThreadingHTTPServer):
    """Serves on a free loopback port from the moment that it is made."""

    daemon_threads = True

    def __init__(self, limit: int, steps: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.limit, self.steps = limit, steps
        self.conversations: dict[str, Conversation] = {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Upstream

    def do_GET(self) -> None:
        self.refuse(404, "there is nothing to get")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        key = next(filter(None, map(self.headers.get, KEY_HEADERS))).removeprefix("Bearer ")
        seen = self.server.conversations.setdefault(key, Conversation())
        list_key, write = next(api for end, api in APIS.items() if path.endswith(end))

        messages = body[list_key]
        rest = [body.get(name) for name in ["tools", "system", "instructions", "systemInstruction"]]
        for it in objects(messages):
            it.pop("cache_control", None)
        prompt = json.dumps([rest, messages], separators=(",", ":"))[:-2]
        tokens = len(prompt) // 4
        if fault := unpaired(messages) or (TASK not in prompt and "the task is gone"):
            seen.faults.append(fault)
            return self.refuse(400, fault)
        if tokens > self.server.limit:
            seen.overflows += 1
            return self.refuse(400, overflow(path, tokens, self.server.limit))

        cached = len(os.path.commonprefix([seen.last, prompt])) // 4
        seen.rewrites += not prompt.startswith(seen.last)
        seen.steps, seen.last = seen.steps + 1, prompt
        tool, arguments = choose_call(body.get("tools"), seen.steps, self.server.steps)
        text = f"Step {seen.steps}." if tool else DONE
        whole, events = write(Reply(str(seen.steps), text, tool, arguments, tokens, cached))
        if body.get("stream") or "stream" in path:
            return self.stream(events, ends_in_done=write is replies.chat)
        return self.send_json(200, whole)

    def refuse(self, status: int, message: str) -> None:
        error = {"type": "invalid_request_error", "message": message}
        self.send_json(status, {"type": "error", "error": error})

    def send_json(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events: list[Json], ends_in_done: bool) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        names = [f"event: {it['type']}\n" if "type" in it else "" for it in events]
        texts = [
            f"{name}data: {json.dumps(it)}\n\n" for name, it in zip(names, events, strict=True)
        ]
        for text in [*texts, *["data: [DONE]\n\n"] * ends_in_done, ""]:
            self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
