"""Sends an exchange over `httpx2`, which both providers' SDKs use."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

import httpx2

from . import _native
from ._proxy import Exchange

# What an SDK's hook gives for a response.
A = TypeVar("A")


def send(
    exchange: Exchange,
    send_once: Callable[[bytes | None], A],
    response_of: Callable[[A], httpx2.Response],
) -> A:
    """Sends until there is a response to deliver. `None` stands for the body as it came."""
    answer = previous = send_once(exchange.native.body())
    while exchange.native.inspects((response := response_of(answer)).status_code):
        step = exchange.next(response.status_code, response.read()).wait()
        if step != "resend":
            answer = previous if step == "previous" else answer
            break
        previous, answer = answer, send_once(exchange.native.body())
    _deliver(exchange.native, response_of(answer))
    return answer


async def asend(
    exchange: Exchange,
    send_once: Callable[[bytes | None], Awaitable[A]],
    response_of: Callable[[A], httpx2.Response],
) -> A:
    """`send`, for asyncio."""
    answer = previous = await send_once(exchange.native.body())
    while exchange.native.inspects((response := response_of(answer)).status_code):
        step = await exchange.next(response.status_code, await response.aread())
        if step != "resend":
            answer = previous if step == "previous" else answer
            break
        previous, answer = answer, await send_once(exchange.native.body())
    _deliver(exchange.native, response_of(answer))
    return answer


def _deliver(exchange: _native.Exchange, response: httpx2.Response) -> None:
    response.headers["x-history"] = exchange.outcome()
    try:
        content = response.content
    except httpx2.ResponseNotRead:
        tap = exchange.tap(response.status_code, response.headers.raw)
        response.stream = _Tapped(response.stream, tap)
    else:
        # Without the headers, since it has been unpacked already.
        tap = exchange.tap(response.status_code, [])
        tap.push(content)
        tap.close()


class _Tapped(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Hands each piece of a body on as soon as it arrives, and shows it to the tap."""

    def __init__(self, stream: Any, tap: _native.Tap) -> None:
        self._stream, self._tap = stream, tap

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._stream:
            self._tap.push(piece)
            yield piece

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._stream:
            self._tap.push(piece)
            yield piece

    def close(self) -> None:
        self._tap.close()
        self._stream.close()

    async def aclose(self) -> None:
        self._tap.close()
        await self._stream.aclose()
