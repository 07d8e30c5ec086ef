"""The `openai` and `anthropic` clients, each through a long conversation with tools."""

import asyncio
import contextlib
import inspect
import json
import threading

import anthropic
import openai
import pytest

import history_agent as ha
from histories import BUDGET, MAX, QUESTIONS, SYSTEM, TOOL, read, run
from history_agent.anthropic import HistoryMiddleware
from history_agent.openai import AsyncHttpClient, HttpClient

FUNCTION = TOOL["function"]


async def done(value):
    """Lets one loop drive the blocking clients and the async ones."""
    return await value if inspect.isawaitable(value) else value


async def final(manager, method):
    async with contextlib.AsyncExitStack() as stack:
        is_async = hasattr(manager, "__aenter__")
        stream = await done(
            (stack.enter_async_context if is_async else stack.enter_context)(manager)
        )
        return await done(getattr(stream, method)())


async def chat(client, history, streams):
    tool = {**TOOL, "function": {**FUNCTION, "strict": True}}
    messages = [{"role": "system", "content": SYSTEM}, *history]
    request, api = (
        {"model": "gpt-5", "tools": [tool], "messages": messages},
        client.chat.completions,
    )
    reply = (
        final(api.stream(**request), "get_final_completion") if streams else api.create(**request)
    )
    message = (await done(reply)).choices[0].message
    history.append(message)
    for call in message.tool_calls or []:
        content = read(**json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": content})
    return message.tool_calls


async def responses(client, history, streams):
    tools, api = [{"type": "function", **FUNCTION}], client.responses
    request = {"model": "gpt-5", "instructions": SYSTEM, "tools": tools, "input": history}
    reply = final(api.stream(**request), "get_final_response") if streams else api.create(**request)
    history += (await done(reply)).output
    if (call := history[-1]).type == "function_call":
        output = read(**json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
        return True


async def messages(client, history, streams):
    tools, api = [{"name": "read", "input_schema": FUNCTION["parameters"]}], client.messages
    request = {"model": "claude-opus-4-8", "system": SYSTEM, "tools": tools, "messages": history}
    request["max_tokens"] = 100
    reply = final(api.stream(**request), "get_final_message") if streams else api.create(**request)
    content = (await done(reply)).content
    history.append({"role": "assistant", "content": content})
    if (call := content[-1]).type == "tool_use":
        result = {"type": "tool_result", "tool_use_id": call.id, "content": read(**call.input)}
        history.append({"role": "user", "content": [result]})
        return True


def converse(api, is_async=False, streams=False, **options):
    async def main():
        if api is messages:
            kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
            client = kind(middleware=[HistoryMiddleware(**options)], max_retries=0)
        elif is_async:
            client = openai.AsyncOpenAI(http_client=AsyncHttpClient(**options), max_retries=0)
        else:
            client = openai.OpenAI(http_client=HttpClient(**options), max_retries=0)
        history = []
        for question in QUESTIONS:
            history.append({"role": "user", "content": question})
            while await api(client, history, streams):
                pass
        await done(client.close())

    asyncio.run(main())


@pytest.mark.parametrize("api", [chat, responses, messages])
@pytest.mark.parametrize("is_async", [False, True], ids=["blocking", "async"])
@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
def test_a_long_conversation_keeps_to_the_providers_own_count(provider, api, is_async, streams):
    # Without the reported usage, prompts would come to 1.3 times the budget.
    provider.scale = 1.3
    converse(api, is_async, streams, **BUDGET)
    assert len(provider.accepted) == 48
    # The newest result is not yet in any reported figure.
    provider.assert_kept_within(MAX + 200)


@pytest.mark.parametrize(("api", "is_async"), [(chat, False), (responses, True), (messages, True)])
def test_an_overflow_is_sent_again_shorter_and_does_not_recur(provider, api, is_async):
    provider.context = MAX
    converse(api, is_async, streams=True, auto=True)
    assert (len(provider.refused), len(provider.accepted)) == (1, 48)
    provider.assert_kept_within(MAX)


def test_a_function_summarizes_in_the_background_and_an_async_one_on_the_callers_loop(provider):
    threads = set()

    async def summarize(fold):
        threads.add(threading.current_thread())
        return "An async summary."

    converse(chat, is_async=True, summarize=summarize, **BUDGET)
    assert "An async summary." in json.dumps(provider.accepted[-1])
    assert threads == {threading.main_thread()}
    converse(messages, summarize=lambda fold: "A plain summary.", **BUDGET)
    assert "A plain summary." in json.dumps(provider.accepted[-1])


def test_a_function_embeds_for_an_adapter(provider):
    seen = []

    async def embed(texts):
        seen.extend(texts)
        return [[1.0] for _ in texts]

    converse(chat, is_async=True, embed=embed, embedding_timeout=600, max=MAX)
    assert seen.count(QUESTIONS[0]) == 1


def test_what_needs_no_change_arrives_byte_for_byte(provider):
    for client in [openai.OpenAI(), openai.OpenAI(http_client=HttpClient(max=MAX))]:
        response = client.chat.completions.with_raw_response.create(**run(3))
    assert provider.raw[0] == provider.raw[1]
    assert response.headers["x-history"].startswith("unchanged")

    long = {"model": "claude-opus-4-8", "messages": [{"role": "user", "content": read("a")}] * 9}
    anthropic.Anthropic(middleware=[HistoryMiddleware(max=500)]).messages.count_tokens(**long)
    # A count is of the prompt that would be sent.
    assert 0 < len(json.loads(provider.raw[-1])["messages"]) < 9


def test_a_stream_is_not_held_back(provider):
    provider.go_on.clear()
    client = openai.OpenAI(http_client=HttpClient(max=1_000), timeout=30, max_retries=0)
    with client.chat.completions.create(**run(9), stream=True) as stream:
        assert next(stream).choices[0].delta.role == "assistant"
        provider.go_on.set()
        assert len(list(stream)) == 2


def test_another_refusal_reaches_the_caller_as_the_sdks_own_error(provider):
    provider.fault = lambda body: f"Wrong, with {len(body['messages'])} messages."
    client = openai.OpenAI(http_client=HttpClient(max=1_000))
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(**run(9))
    fitted, whole = provider.refused
    assert whole == run(9)
    assert f"with {len(fitted['messages'])} messages" in str(raised.value)


def test_a_session_takes_the_sdks_exception_and_response(provider):
    provider.context, provider.scale = 2_000, 1.1
    session, client = ha.Session(max=MAX), openai.OpenAI()
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(**(prompt := session.fit(run(15))))
    assert session.record_overflow(prompt, raised.value)
    with pytest.warns(ha.HistoryWarning, match="overflowed"):
        response = client.chat.completions.create(**(prompt := session.fit(run(15))))
        assert session.record_usage(prompt, response)
        assert session.fit(run(15)).report["tokens"] == response.usage.prompt_tokens
