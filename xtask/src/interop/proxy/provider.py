"""The HTTP side of a scripted provider, for the four APIs. A subclass says what to answer."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import replies
from replies import Json, Reply

KEY_HEADERS = ["x-goog-api-key", "x-api-key", "api-key", "authorization"]

# By the end of the path: the field that holds the messages, and what writes the reply.
APIS = {
    "/chat/completions": ("messages", replies.chat),
    "/responses": ("input", replies.responses),
    "/messages": ("messages", replies.anthropic),
    "enerateContent": ("contents", replies.gemini),
}


@dataclass
class Request:
    path: str
    key: str
    body: Json
    messages: list[Json]
    # The value of the `anthropic-beta` header.
    betas: str = ""


class Refusal(Exception):
    """Becomes a response with the status 400 and this message."""


def objects(value: Any) -> list[Json]:
    """Every object in `value`, in the order of the text."""
    if isinstance(value, dict):
        return [value, *objects(list(value.values()))]
    return [it for item in value for it in objects(item)] if isinstance(value, list) else []


def unpaired(messages: list[Json]) -> str | None:
    """Describes the first result that has no call, or call that has no result."""
    open_calls: list[str] = []
    # Codex declares its tools in an item, and a declaration looks much like a call.
    for it in objects([it for it in messages if it.get("type") != "additional_tools"]):
        kind = it.get("type")
        if kind in ("function", "tool_use", "function_call", "custom_tool_call"):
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


class Provider(ThreadingHTTPServer):
    """Serves on a free loopback port from the moment that it is made."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        # `shutdown` waits for the next poll, which by default is half a second away.
        threading.Thread(target=lambda: self.serve_forever(0.05), daemon=True).start()

    def answer(self, request: Request) -> Reply:
        """Returns the model's reply, or raises a `Refusal`. Called for one request at a time."""
        raise NotImplementedError


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Provider

    def do_GET(self) -> None:
        self.refuse(404, "there is nothing to get")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        key = next(filter(None, map(self.headers.get, KEY_HEADERS))).removeprefix("Bearer ")
        list_key, write = next(api for end, api in APIS.items() if path.endswith(end))
        request = Request(path, key, body, body[list_key], self.headers.get("anthropic-beta", ""))
        try:
            with self.server.lock:
                reply = self.server.answer(request)
        except Refusal as refusal:
            return self.refuse(400, str(refusal))
        whole, events = write(reply)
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
