"""A conversation whose history the application keeps."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, overload

from . import _native
from ._errors import translating
from ._jobs import Work
from ._json import response_text
from ._options import Compactor, Options
from ._prompt import Given, History, Prompt, PromptList, figures_of, is_langchains, maker_of
from ._times import Times, written
from ._turns import Turn


class Session:
    """Follows one conversation from turn to turn. Give it the whole history each time.

        session = Session(max=32_000)
        prompt = session.fit(body)
        session.record_usage(prompt, client.chat.completions.create(**prompt))

    It counts only the new messages, and asks a summarizer once for each compaction. Threads and
    tasks may share it; their calls take turns.
    """

    def __init__(self, *, checkpoint: str | None = None, **options: Unpack[Options]) -> None:
        """Starts a session, or goes on from another's `checkpoint()`.

        Raises `OptionsError` or `CheckpointError`.
        """
        self._compactor = Compactor(options)
        self._native = translating(lambda: _native.Session(self._compactor.native, checkpoint))

    @overload
    def fit(self, history: Mapping[str, Any], *, times: Times = ()) -> Prompt: ...
    @overload
    def fit(self, history: Sequence[Any], *, times: Times = ()) -> PromptList: ...
    def fit(self, history: History, *, times: Times = ()) -> Prompt | PromptList:
        """The prompt for a request, or a list of messages, that holds the whole history.

        `history` is not changed, and the messages that stay as they were are its own objects. It
        may also be the last one again, or an edited one. For LangChain's messages, the prompt has
        LangChain's messages.

        `times` says when each message was written, so that the prompt can show dates. Give the same
        on every turn. A message with `None`, or past their end, has the time of the one before it.

        Raises `InputError`, `OversizeError` or `IrreducibleError`, and can be used again after any.
        """
        return self._fit(history, times).wait()

    @overload
    async def afit(self, history: Mapping[str, Any], *, times: Times = ()) -> Prompt: ...
    @overload
    async def afit(self, history: Sequence[Any], *, times: Times = ()) -> PromptList: ...
    async def afit(self, history: History, *, times: Times = ()) -> Prompt | PromptList:
        """`fit`, for asyncio. If it is cancelled, the compactions that were complete are kept."""
        return await self._fit(history, times)

    def record_usage(self, prompt: Prompt | PromptList, response: object) -> bool:
        """Corrects the count by the provider's own, and tells whether `response` had one.

        That is the answer to `prompt`, the event of a stream that carries the usage, or the usage
        alone: an SDK's object, LangChain's `AIMessage`, a dict or JSON text.
        """
        return self._record_usage(prompt, response).wait()

    async def arecord_usage(self, prompt: Prompt | PromptList, response: object) -> bool:
        """`record_usage`, for asyncio."""
        return await self._record_usage(prompt, response)

    def record_overflow(self, prompt: Prompt | PromptList, error: object) -> bool:
        """Tells whether `error` says that `prompt` was too long. If so, `fit` gives a shorter one.

        It is also true if the provider refused a signature, and `fit` then leaves the thinking out.
        `error` is an SDK's exception, or the body of the response. Raises `IrreducibleError` if
        cutting cannot help.
        """
        return self._record_overflow(prompt, error).wait()

    async def arecord_overflow(self, prompt: Prompt | PromptList, error: object) -> bool:
        """`record_overflow`, for asyncio."""
        return await self._record_overflow(prompt, error)

    def recall(self, arguments: str | Mapping[str, Any]) -> str:
        """The answer to the model's call of `recall_tool`, from the history of the latest `fit`.

        Before the first `fit` it returns a `recall_placeholder`.
        """
        return self._recall(arguments).wait()

    async def arecall(self, arguments: str | Mapping[str, Any]) -> str:
        """`recall`, for asyncio."""
        return await self._recall(arguments)

    def checkpoint(self) -> str:
        """What another process needs to go on. It quotes the conversation, so keep it private."""
        return Work[str](self._native.checkpoint).wait()

    async def acheckpoint(self) -> str:
        """`checkpoint`, for asyncio."""
        return await Work[str](self._native.checkpoint)

    def _fit(self, history: History, times: Times) -> Turn[Prompt | PromptList]:
        given = Given(history)
        work = Work(
            lambda: self._native.fit(given.json, written(times)),
            lambda fitted: given.prompt(fitted, self._compactor.marks_cache),
            self._compactor.summarizer,
            embedder=self._compactor.embedder,
        )
        return Turn(work, figures_of)

    def _recall(self, arguments: str | Mapping[str, Any]) -> Work[str]:
        return Work(
            lambda: self._native.recall(response_text(arguments)), embedder=self._compactor.embedder
        )

    def _record_usage(self, prompt: object, response: object) -> Work[bool]:
        fitted = maker_of(prompt, _native.Fitted, "fit")
        if is_langchains(response):
            from ._langchain_messages import usage_of

            response = usage_of(response)
        return Work(lambda: self._native.record_usage(fitted, response_text(response)))

    def _record_overflow(self, prompt: object, error: object) -> Work[bool]:
        fitted = maker_of(prompt, _native.Fitted, "fit")
        return Work(lambda: self._native.record_overflow(fitted, response_text(error)))
