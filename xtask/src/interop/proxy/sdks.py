"""An agent loop in each provider's own Python SDK. None of them is told of the proxy.

The arguments are the task, and then the key of each conversation to hold, such as `chat-stream`.
"""

import os
import sys
from typing import Any

import anthropic
import openai
from google import genai

MODEL = "scripted"
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}


def read(page: int) -> str:
    return "\n".join(f"entry {page * 1000 + line} of the ledger" for line in range(120))


def chat(client: Any, task: str, streams: bool) -> str:
    messages: list[Any] = [{"role": "user", "content": task}]
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    while True:
        if streams:
            with client.chat.completions.stream(model=MODEL, messages=messages, tools=tools) as it:
                reply = it.get_final_completion()
        else:
            reply = client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
        message = reply.choices[0].message
        if not message.tool_calls:
            return str(message.content)
        result = {"tool_call_id": message.tool_calls[0].id, "content": read(len(messages))}
        messages += [message, {"role": "tool"} | result]


def responses(client: Any, task: str, streams: bool) -> str:
    items: list[Any] = [{"role": "user", "content": task}]
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    while True:
        if streams:
            with client.responses.stream(model=MODEL, input=items, tools=tools) as it:
                reply = it.get_final_response()
        else:
            reply = client.responses.create(model=MODEL, input=items, tools=tools)
        if reply.output[-1].type != "function_call":
            return str(reply.output_text)
        result = {"call_id": reply.output[-1].call_id, "output": read(len(items))}
        items += [*reply.output, {"type": "function_call_output"} | result]


def claude(client: Any, task: str, streams: bool) -> str:
    messages: list[Any] = [{"role": "user", "content": task}]
    tools = [{"name": "read", "input_schema": SCHEMA}]
    request = {"model": MODEL, "max_tokens": 200, "messages": messages, "tools": tools}
    result: dict[str, Any] = {}
    while True:
        if streams:
            with client.messages.stream(**request) as it:
                reply = it.get_final_message()
        else:
            reply = client.messages.create(**request)
        if reply.stop_reason != "tool_use":
            return str(reply.content[0].text)
        # As in coding agents, the cache marker moves to the newest message.
        result.pop("cache_control", None)
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id}
        result |= {"content": read(len(messages)), "cache_control": {"type": "ephemeral"}}
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result]})


def gemini(client: Any, task: str, streams: bool) -> str:
    contents: list[Any] = [{"role": "user", "parts": [{"text": task}]}]
    tools = [{"function_declarations": [{"name": "read", "parameters_json_schema": SCHEMA}]}]
    request = {"model": MODEL, "contents": contents, "config": {"tools": tools}}
    while True:
        if streams:
            chunks = list(client.models.generate_content_stream(**request))
        else:
            chunks = [client.models.generate_content(**request)]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        if not parts[-1].function_call:
            return str(parts[0].text)
        result = {"name": "read", "response": {"output": read(len(contents))}}
        contents.append({"role": "model", "parts": parts})
        contents.append({"role": "user", "parts": [{"function_response": result}]})


def hold(key: str, task: str) -> str:
    """With no retries, so that any failure shows."""
    streams = key.endswith("-stream")
    match key.removesuffix("-stream"):
        case "chat":
            return chat(openai.OpenAI(api_key=key, max_retries=0), task, streams)
        case "azure":
            endpoint = os.environ["ANTHROPIC_BASE_URL"]
            azure = openai.AzureOpenAI(
                azure_endpoint=endpoint, api_key=key, api_version="2024-10-21", max_retries=0
            )
            return chat(azure, task, streams)
        case "responses":
            return responses(openai.OpenAI(api_key=key, max_retries=0), task, streams)
        case "anthropic":
            return claude(anthropic.Anthropic(api_key=key, max_retries=0), task, streams)
        case "gemini":
            return gemini(genai.Client(api_key=key), task, streams)
        case other:
            raise SystemExit(f"there is no client called {other}")


if __name__ == "__main__":
    # Without these, the clients would turn to the real providers.
    for name in ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"]:
        if not os.environ.get(name, "").startswith("http://127.0.0.1:"):
            raise SystemExit(f"{name} is not on loopback")
    for key in sys.argv[2:]:
        print(key, hold(key, sys.argv[1]))
