"""Keeps the model calls of a LangChain agent within a budget.

    agent = create_agent(model, tools, middleware=[HistoryMiddleware(max=32_000)])

It changes only what the model is sent, so the agent's state keeps the whole history. It goes by the
usage in each reply, and after an overflow it sends a shorter prompt.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from . import _blocks
from ._blocks import Block
from ._frameworks import Fitter, Sent, after_error
from ._jobs import Work
from ._options import Options
from ._proxy import Exchange

__all__ = ["HistoryMiddleware"]

_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
# Where a message from Claude behind a gateway has its signed thinking.
_SIGNED = "thinking_blocks"
# Some providers' content repeats each of `tool_calls`, with the arguments under this key.
_ARGUMENTS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}


class HistoryMiddleware(AgentMiddleware[Any, Any]):
    """Put it last, so that it sees what other middleware adds. It serves any number of threads."""

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__()
        self._fitter = Fitter("chat", options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Calls the model with the messages that fit."""
        call = _Call(self._fitter, request)
        exchange = call.begin().wait()
        while True:
            try:
                return _recorded(exchange, handler(call.fitted(exchange)))
            except Exception as error:
                work = after_error(exchange, error, ContextOverflowError)
                if work is None or work.wait() != "resend":
                    raise

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """`wrap_model_call`, for asyncio."""
        call = _Call(self._fitter, request)
        exchange = await call.begin()
        while True:
            try:
                return _recorded(exchange, await handler(call.fitted(exchange)))
            except Exception as error:
                work = after_error(exchange, error, ContextOverflowError)
                if work is None or await work != "resend":
                    raise


def _recorded(exchange: Exchange, response: ModelResponse[Any]) -> ModelResponse[Any]:
    usage = getattr(response.result[0], "usage_metadata", None) if response.result else None
    exchange.native.accept(usage["input_tokens"] if usage else None)
    return response


class _Call:
    """One model call, described in the Chat format."""

    def __init__(self, fitter: Fitter, request: ModelRequest[Any]) -> None:
        self._fitter, self._request = fitter, request
        system = [request.system_message] if request.system_message else []
        self._messages: list[AnyMessage] = [*system, *request.messages]
        self._blocks = [_blocks_of(message) for message in self._messages]

    def begin(self) -> Work[Exchange]:
        model = self._request.model
        names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
        name = next((name for name in names if isinstance(name, str)), None)
        tools = [
            tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
            for tool in self._request.tools
        ]
        messages = list(map(_describe, self._messages, self._blocks))
        return self._fitter.begin(name, {"tools": tools} if tools else {}, messages)

    def fitted(self, exchange: Exchange) -> ModelRequest[Any]:
        prompt = self._fitter.prompt(exchange)
        if prompt is None:
            return self._request
        messages = [self._restore(sent) for sent in prompt]
        if self._request.system_message is None:
            return self._request.override(messages=messages)
        system = messages.pop(0) if prompt[0].origin == 0 else None
        assert system is None or isinstance(system, SystemMessage)
        return self._request.override(messages=messages, system_message=system)

    def _restore(self, sent: Sent) -> AnyMessage:
        own = None if sent.origin is None else self._messages[sent.origin]
        # A result that answers no call has become a user's quotation.
        if sent.origin is None or own is None or _role(own) == "tool" != sent.message["role"]:
            return _new(sent.message)
        pieces = _blocks.edited(self._blocks[sent.origin], sent.message, str, _with_arguments)
        return own if pieces is None else _with_pieces(own, pieces)


class _ToolCall(dict[str, Any]):
    """One of a message's `tool_calls`, as opposed to a block of its content."""


class _Signed(list[Any]):
    """The signed thinking among a message's `additional_kwargs`."""


def _role(message: AnyMessage) -> str:
    kinds = {AIMessage: "assistant", ToolMessage: "tool", SystemMessage: "system"}
    roles = (role for kind, role in kinds.items() if isinstance(message, kind))
    return next(roles, getattr(message, "role", "user"))


def _describe(message: AnyMessage, blocks: list[Block]) -> dict[str, Any]:
    if isinstance(message, ToolMessage):
        return _blocks.describe("tool", blocks, tool_call_id=message.tool_call_id)
    return _blocks.describe(_role(message), blocks)


def _blocks_of(message: AnyMessage) -> list[Block]:
    content = message.content
    blocks = [_block(it) for it in ([content] if isinstance(content, str) else content) if it]
    if isinstance(message, AIMessage):
        if signed := message.additional_kwargs.get(_SIGNED):
            blocks.insert(0, Block(_Signed(signed), reasoning=""))
        for it in message.tool_calls:
            arguments = json.dumps(it["args"], ensure_ascii=False, default=str)
            blocks.append(_blocks.call(_ToolCall(it), it["id"] or "", it["name"], arguments))
        for bad in message.invalid_tool_calls:
            id, name, arguments = bad["id"] or "", bad["name"] or "", bad["args"] or ""
            blocks.append(_blocks.call(None, id, name, arguments))
    return blocks


def _block(own: str | dict[str, Any]) -> Block:
    if isinstance(own, str):
        return _blocks.text(own, own)
    kind = own.get("type")
    if kind in _ARGUMENTS:
        return Block(own)
    if kind == "non_standard" and own.get("value", {}).get("type") == "compaction":
        return Block(own, compaction=own["value"])
    if kind == "compaction":
        return Block(own, compaction=own)
    if kind in _REASONING:
        return Block(own, reasoning=str(own.get(kind) or ""))
    if isinstance(own.get("text"), str):
        return _blocks.text(own, own["text"])
    if kind in ("image", "image_url", "input_image", "file", "document", "audio", "video"):
        return _blocks.media(own, _url(own), is_image="image" in kind)
    return _blocks.text(own, json.dumps(own, ensure_ascii=False, default=str))


def _url(block: dict[str, Any]) -> str:
    """Where a block's file is, in LangChain's own shapes, OpenAI's or Anthropic's."""
    inner = block.get("image_url") or block.get("source") or block.get("file") or block
    if isinstance(inner, str):
        return inner
    if data := inner.get("base64") or inner.get("data"):
        return f"data:{inner.get('mime_type') or inner.get('media_type')};base64,{data}"
    return str(inner.get("url") or inner.get("file_data") or "")


def _with_arguments(call: _ToolCall | None, arguments: str) -> _ToolCall | None:
    """A call that could not be parsed stays as it is."""
    return call and _ToolCall(call, args=json.loads(arguments))


def _with_pieces(own: AnyMessage, pieces: list[Any]) -> AnyMessage:
    calls = {it["id"]: it for it in pieces if isinstance(it, _ToolCall)}
    said = [it for it in pieces if it and not isinstance(it, _ToolCall | _Signed)]
    content = [_in_step(it, calls) for it in said]
    is_text = all(isinstance(piece, str) for piece in content)
    blocks = [{"type": "text", "text": it} if isinstance(it, str) else it for it in content]
    update: dict[str, Any] = {"content": "\n".join(content) if is_text else blocks}
    if not any(isinstance(it, _Signed) for it in pieces):
        others = own.additional_kwargs.items()
        update["additional_kwargs"] = {key: it for key, it in others if key != _SIGNED}
    if calls:
        update["tool_calls"] = [dict(call) for call in calls.values()]
    return own.model_copy(update=update)


def _in_step(piece: Any, calls: dict[str, _ToolCall]) -> Any:
    """Gives a block that repeats a call the arguments which that now has."""
    key = _ARGUMENTS.get(piece.get("type", "")) if isinstance(piece, dict) else None
    call = key and calls.get(piece.get("call_id") or piece.get("id"))
    if not call:
        return piece
    return {**piece, key: json.dumps(call["args"]) if key == "arguments" else call["args"]}


def _new(message: dict[str, Any]) -> AnyMessage:
    words = _blocks.text_of(message)
    if message["role"] == "tool":
        return ToolMessage(words, tool_call_id=message["tool_call_id"])
    return AIMessage(words) if message["role"] == "assistant" else HumanMessage(words)
