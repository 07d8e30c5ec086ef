"""Arguments and objects of the SDKs that are not the body as it is sent."""

import copy
import types

import anthropic
import httpx2
import openai
import pytest

import history_agent as ha
from histories import TOOL, run

ASK = {"role": "user", "content": "Check every depot."}
LONG = "Be brief. " * 999
CLAUDE = "anthropic.claude-sonnet-4-5-20250929-v1:0"


def converse(data):
    """Messages with a file in each place that may hold one, and a call that only looks so."""
    image = {"image": {"format": "png", "source": {"bytes": data}}}
    document = {"document": {"format": "txt", "name": "a", "source": {"bytes": data}}}
    call = {"toolUseId": "t1", "name": "read", "input": {"source": {"bytes": "abcd"}}}
    thought = {"reasoningContent": {"redactedContent": data}}
    return [
        {"role": "user", "content": [{"text": LONG}, document]},
        {"role": "assistant", "content": [thought, {"toolUse": call}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [image]}}]},
    ]


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n", "iVBORw0KGgo="])
def test_a_rebuilt_converse_message_has_its_files_as_they_were_given(data):
    messages = converse(data)
    prompt = ha.compact({"modelId": CLAUDE, "messages": messages}, cache_markers=True)
    result, marker = prompt["messages"][-1]["content"]
    assert "cachePoint" in marker and result == messages[-1]["content"][0]


def test_a_stored_conversation_gives_boto3_bytes_and_any_other_client_base64():
    chat = ha.Conversation(":memory:", "c1", format="converse", model=CLAUDE)
    chat.push_all(converse(b"\x89PNG\r\n\x1a\n"))
    assert chat.context({"modelId": CLAUDE})["messages"] == converse(b"\x89PNG\r\n\x1a\n")
    assert chat.context({})["messages"] == converse("iVBORw0KGgo=")


@pytest.mark.parametrize("kind", [dict, types.SimpleNamespace])
def test_a_genai_config_is_counted_and_stays_in_place(kind):
    def read():
        """Reads a file."""

    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    tools = [{"functionDeclarations": [{"name": "read", "description": "Reads a file."}]}]
    body = {"contents": contents, "systemInstruction": {"parts": [{"text": LONG}]}, "tools": tools}
    total = ha.count(body, model="gemini-2.5-pro")["total"]
    request = {"model": "gemini-2.5-pro", "config": kind(system_instruction=LONG, tools=[read])}
    for given in ["Hi", ["Hi"], contents]:
        prompt = ha.compact({**request, "contents": given})
        assert (prompt, prompt.report["tokens"]) == ({**request, "contents": given}, total)

    chat = ha.Conversation(":memory:", "c1")
    chat.push_all(contents)
    prompt = chat.context(request)
    assert (prompt, prompt.report["tokens"]) == ({**request, "contents": contents}, total)


def test_an_extra_body_is_counted_and_stays_in_place():
    body = {"model": "claude-sonnet-4-5", "messages": [ASK]}
    request = {**body, "extra_body": {"system": LONG}}
    before = copy.deepcopy(request)
    assert ha.count(request) == ha.count({**body, "system": LONG})
    assert ha.compact(request, cache_markers=True).keys() == request.keys()
    chat = ha.Conversation(":memory:", "c1", cache_markers=True)
    chat.push(ASK)
    assert chat.context({**request, "messages": []}).keys() == request.keys()
    assert request == before


def test_an_object_with_to_dict_counts_as_that():
    @anthropic.beta_tool
    def read(path: str) -> str:
        """Reads a file."""

    body = {"model": "claude-sonnet-4-5", "messages": [ASK]}
    assert ha.count({**body, "tools": [read]}) == ha.count({**body, "tools": [read.to_dict()]})


def test_what_the_sdk_parsed_is_not_stored(provider):
    chat = ha.Conversation(":memory:", "c1", format="responses")
    chat.push(ASK)
    tool = {"type": "function", "strict": True, **TOOL["function"]}
    with openai.OpenAI() as client:
        for request, key in [({}, "parsed"), ({"tools": [tool]}, "parsed_arguments")]:
            prompt = chat.context({"model": "gpt-5", **request})
            response = client.responses.parse(**prompt)
            assert repr(key) in str(response.model_dump(exclude_unset=True, warnings=False))
            chat.push_reply(prompt, response)
            assert "parsed" not in str(chat.messages())
            chat.push(ASK)


def test_the_events_of_the_chat_stream_helper_are_a_reply(provider):
    chat = ha.Conversation(":memory:", "c1")
    chat.push(ASK)
    prompt = chat.context({"model": "gpt-5"})
    with openai.OpenAI() as client, client.chat.completions.stream(**prompt) as stream:
        assert "are in order" in chat.push_reply(prompt, list(stream))["text"]


def test_an_http_response_and_its_exception_are_read():
    error = {"error": {"message": "This model's maximum context length is 1500 tokens."}}
    request = httpx2.Request("POST", "http://127.0.0.1/")
    response = httpx2.Response(400, json=error, request=request)
    unread = httpx2.Response(400, stream=httpx2.ByteStream(b""), request=request)
    for given, is_overflow in [
        (response, True),
        (httpx2.HTTPStatusError("400", request=request, response=response), True),
        (httpx2.HTTPStatusError("400", request=request, response=unread), False),
    ]:
        session = ha.Session()
        assert session.record_overflow(session.fit(run(10)), given) == is_overflow
