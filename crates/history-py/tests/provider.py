"""A scripted provider on loopback. Its model reads five files, then answers, and so on."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import history_agent as ha

READS_A_TURN = 5
FORMATS = {"completions": "chat", "responses": "responses", "messages": "anthropic"}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.accepted, self.refused, self.raw = [], [], []
        # Requests of more tokens overflow.
        self.context = 10**9
        # How many tokens it counts for each of ours.
        self.scale = 1
        # What else is wrong with a request, if anything.
        self.fault = lambda body: None
        # A stream stops after its first event until this is set.
        self.go_on = threading.Event()
        self.go_on.set()
        # The queries that the model looks up in place of reading a file, by the request's number.
        self.look_ups = {}

    def assert_looked_up(self, number, wanted):
        """`wanted` had left the prompt of request `number`, and is in the next as the answer."""
        before, after = (json.dumps(body) for _, body in self.accepted[number : number + 2])
        assert f"call {ha.RECALL_NAME} with" in before, "the prompt does not tell of the tool"
        assert wanted not in before
        assert wanted in after and "history-recall" not in after

    def tokens(self, body, format):
        return int(ha.count(body, format=format)["total"] * self.scale)

    def assert_kept_within(self, max, nearly_full=None):
        """Every request fits and is valid, and extends the last unless that was nearly full."""
        breaks, before = 0, None
        for format, body in self.accepted:
            tokens, messages = self.tokens(body, format), body.get("messages") or body["input"]
            assert tokens <= max
            assert ha.check(body, format=format) == []
            assert "history_origin" not in json.dumps(body)
            assert "ZQ-481" in json.dumps(body), "the first request is forgotten"
            if before and messages[: len(before[1])] != before[1]:
                # A compaction keeps seven tenths of what can be cut, and the tools.
                assert before[0] > (nearly_full or max * 0.7) and tokens <= max * 0.8
                breaks += 1
            before = tokens, messages
        # The room that a compaction frees holds three results, as Claude counts them.
        assert 2 <= breaks <= len(self.accepted) / 3


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        server, body = self.server, json.loads(raw)
        server.raw.append(raw)
        format = FORMATS.get(self.path.split("?")[0].rsplit("/")[-1])
        if format is None:
            return self.answer(200, {"input_tokens": 1})
        tokens = server.tokens(body, format)
        if why := server.fault(body) or overflow(format, tokens, server.context):
            server.refused.append(body)
            error = {"type": "invalid_request_error", "message": why}
            if "maximum context" in why:
                error["code"] = "context_length_exceeded"
            return self.answer(400, {"type": "error", "error": error})

        n = len(server.accepted)
        server.accepted.append((format, body))
        reads = body.get("tools") and n % (READS_A_TURN + 1) < READS_A_TURN
        arguments = json.dumps({"path": f"depot/{n}.txt"}) if reads else None
        name, tools = "read", json.dumps(body.get("tools"))
        # An agent that has no tool of its own may still have been given this one.
        if n in server.look_ups or (reads and ha.RECALL_NAME in tools and '"read"' not in tools):
            name, arguments = ha.RECALL_NAME, json.dumps({"query": server.look_ups.get(n, "h1")})
        whole, events = globals()[format](n, body["model"], name, arguments, tokens)
        if not body.get("stream"):
            return self.answer(200, whole)
        self.start(200, {"content-type": "text/event-stream"})
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            server.go_on.wait(60)
        if format == "chat":
            self.wfile.write(b"data: [DONE]\n\n")

    def start(self, status, headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def answer(self, status, body):
        self.start(status, {"content-type": "application/json", "content-encoding": "gzip"})
        self.wfile.write(gzip.compress(json.dumps(body).encode()))


def overflow(format, tokens, context):
    if tokens <= context:
        return None
    if format == "anthropic":
        return f"prompt is too long: {tokens} tokens > {context} maximum"
    return (
        f"This model's maximum context length is {context} tokens. "
        f"However, your messages resulted in {tokens} tokens."
    )


def said(n):
    return f"The depots up to {n} are in order."


def chat(n, model, name, arguments, tokens):
    message = {"role": "assistant", "content": None if arguments else said(n)}
    delta = dict(message)
    if arguments:
        function = {"name": name, "arguments": arguments}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        message["tool_calls"], delta["tool_calls"] = [call], [{**call, "index": 0}]
    end = {"index": 0, "finish_reason": "tool_calls" if arguments else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    whole = {"id": f"chatcmpl-{n}", "object": "chat.completion", "created": 1, "model": model}
    chunk = {**whole, "object": "chat.completion.chunk"}
    return {**whole, "choices": [{**end, "message": message}], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": delta}]},
        {**chunk, "choices": [{**end, "delta": {}}]},
        {**chunk, "choices": [], "usage": usage},
    ]


def responses(n, model, name, arguments, tokens):
    thought = {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": f"e{n}"}
    words = {"type": "output_text", "text": said(n), "annotations": []}
    item = {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": [words]}
    if arguments:
        item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name}
        item["arguments"] = arguments
    output = [thought, {**item, "status": "completed"}]
    usage = {"input_tokens": tokens, "output_tokens": 9, "total_tokens": tokens + 9}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    start = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": model, "output": []}
    start |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = {**start, "status": "completed", "output": output, "usage": usage}
    events = [{"type": "response.created", "response": start}]
    for at, item in enumerate(output):
        for stage in ("added", "done"):
            events.append(
                {"type": f"response.output_item.{stage}", "output_index": at, "item": item}
            )
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": at} for at, event in enumerate(events)]


def anthropic(n, model, name, arguments, tokens):
    thought = {"type": "thinking", "thinking": f"Step {n}.", "signature": f"signature{n}"}
    block, opened = {"type": "text", "text": said(n)}, {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": said(n)}
    if arguments:
        opened = {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": {}}
        block = {**opened, "input": json.loads(arguments)}
        delta = {"type": "input_json_delta", "partial_json": arguments}
    usage = {"input_tokens": tokens, "output_tokens": 9}
    start = {
        "id": f"msg_{n}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "usage": usage,
    }
    end = {"stop_reason": "tool_use" if arguments else "end_turn", "stop_sequence": None}
    return {**start, **end, "content": [thought, block]}, [
        {"type": "message_start", "message": {**start, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": thought},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": opened},
        {"type": "content_block_delta", "index": 1, "delta": delta},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]
