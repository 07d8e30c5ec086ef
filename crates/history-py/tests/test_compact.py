"""`compact`, `check` and `count`: what they take, what they give back, and what they refuse."""

import asyncio
import copy
import pickle
import re
import subprocess
import sys
import types

import anthropic
import openai
import pydantic
import pytest
from openai.types.chat import ChatCompletionMessage

import history_agent as ha
from histories import run

HELLO = {"role": "user", "content": "Hello"}


def test_what_stays_is_the_callers_own_and_the_argument_is_unchanged():
    request = run(30)
    before = copy.deepcopy(request)
    prompt = ha.compact(request, max=2_000, summarize="digest")

    assert request == before
    assert ha.count(prompt)["total"] == prompt.report["tokens"] <= 2_000
    assert ha.check(prompt) == []
    own = {id(message) for message in request["messages"]}
    [new] = [message for message in prompt["messages"] if id(message) not in own]
    assert "ZQ-481" in new["content"]
    assert prompt["tools"] is request["tools"]
    assert asyncio.run(ha.acompact(request, max=2_000, summarize="digest")) == prompt


def test_a_list_gives_a_list_and_a_copy_is_plain():
    messages = run(30)["messages"]
    prompt = ha.compact(tuple(messages), max=500, model="gpt-5", auto=False)
    assert prompt[0] is messages[0] and prompt[-1] is messages[-1]
    assert len(prompt) == sum(it["fate"] == "kept" for it in prompt.report["messages"])
    assert type(pickle.loads(pickle.dumps(prompt))) is list
    assert type(copy.deepcopy(ha.compact(run(1)))) is dict
    assert ha.compact([], max=99) == []


def test_a_string_for_input_stays_one():
    assert ha.compact({"model": "gpt-5", "input": "Hi"}) == {"model": "gpt-5", "input": "Hi"}


def test_the_sdks_objects_and_arguments_count_as_what_they_send():
    class Answer(pydantic.BaseModel):
        boxes: int

    plain = run(1)
    reply = ChatCompletionMessage.model_validate(plain["messages"][2])
    messages = [*plain["messages"][:2], reply, types.MappingProxyType(plain["messages"][3])]
    request = {**plain, "messages": messages, "seed": openai.omit, "timeout": openai.Timeout(5)}
    assert ha.count(request) == ha.count(plain)
    prompt = ha.compact({**request, "response_format": Answer})
    assert prompt["messages"][2] is reply
    assert (prompt["seed"], prompt["response_format"]) == (openai.omit, Answer)

    block = anthropic.types.ToolUseBlock(type="tool_use", id="t1", name="read", input={})
    [finding] = ha.check([HELLO, {"role": "assistant", "content": [block]}, HELLO])
    assert (finding["position"], finding["kind"]) == (1, "call-without-result")


def test_a_cache_marker_goes_into_a_new_field_and_not_the_callers():
    request = {"model": "claude-sonnet-4-5", "system": "Be brief. " * 999, "messages": [HELLO]}
    before = copy.deepcopy(request)
    prompt = ha.compact(request, cache_markers=True)
    assert "cache_control" in prompt["system"][0]
    assert "cache_control" in prompt["messages"][0]["content"][0]
    assert request == before


def test_half_a_surrogate_pair_is_repaired():
    assert ha.compact([{"role": "user", "content": "a\ud83d"}], max=99)[0]["content"] == "a\ufffd"


def circular():
    message = {"role": "user"}
    message["content"] = [message]
    return message


@pytest.mark.parametrize(
    ("history", "position", "text"),
    [
        ([HELLO, {"content": "Hi"}], 1, "the message at index 1: "),
        ([HELLO, {"role": "user", "content": {1}}], 1, "messages[1]['content']: set has no JSON"),
        ({"messages": [{"role": "user", "n": float("nan")}]}, 0, "request['messages'][0]['n']: "),
        ({"messages": [HELLO], "tools": [object()]}, None, "request['tools'][0]: object has no"),
        ([circular()], 0, "messages[0]['content']: it contains itself"),
        ({"model": "gpt-5"}, None, "none of the fields messages, input, contents"),
        ({"messages": iter([])}, None, "request['messages'] must be a list of messages"),
        ("Hello", None, "must be a list of messages, not str"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(history, position, text):
    with pytest.raises(ha.InputError, match=re.escape(text)) as raised:
        ha.compact(history)
    assert raised.value.position == position
    assert pickle.loads(pickle.dumps(raised.value)).position == position


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"maxx": 1}, "unknown field `maxx`"),
        ({"max": "32k"}, 'max: invalid type: string "32k"'),
        ({"max": -1}, "max: invalid value"),
        ({"max": {1}}, "max cannot be this set"),
        ({"pin": "first"}, "pin[0]: the pins are"),
        ({"max": 10, "reserve": 10}, "reserve 10 leaves nothing of max 10"),
        ({"keep_results": 2}, "keep_results needs clear_tool_results"),
    ],
)
def test_bad_options_are_named(options, text):
    with pytest.raises(ha.OptionsError, match=re.escape(text)):
        ha.Session(**options)


def test_the_typed_options_are_those_that_rust_has():
    with pytest.raises(ha.OptionsError) as raised:
        ha.Session(unknown=1)
    known = re.findall(r"`(\w+)`", str(raised.value).split("expected")[1])
    # `embed` is a function, which does not go to Rust as JSON.
    assert {*known, "embed"} == set(ha.Options.__annotations__)


def test_the_typed_results_have_the_keys_that_rust_writes():
    report = ha.compact([HELLO, {"role": "tool", "content": "12"}], max=99).report
    pairs = [
        (ha.Report, report),
        (ha.Outcome, report["messages"][0]),
        (ha.Finding, report["repairs"][0]),
        (ha.Counts, asyncio.run(ha.acount([HELLO]))),
    ]
    for kind, value in pairs:
        assert kind.__required_keys__ == set(value)


def test_a_prompt_that_cannot_fit_warns_at_the_callers_line_or_raises():
    long = [{"role": "user", "content": "word " * 500}]
    with pytest.warns(ha.HistoryWarning, match="do not fit") as caught:
        assert ha.compact(long, max=50, oversize="keep").report["over_by"] > 0
    assert {warning.filename for warning in caught} == {__file__}
    with pytest.raises(ha.OversizeError) as raised:
        ha.compact(long, max=50, oversize="error")
    assert (raised.value.needed, raised.value.max) == (ha.count(long)["total"], 50)


def test_importing_loads_no_host_and_nothing_slow():
    script = "import history_agent, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "history_agent._native" in loaded
    assert not {"asyncio", "openai", "anthropic", "pydantic", "httpx2"} & set(loaded)


@pytest.mark.parametrize("call", [ha.check, ha.count])
def test_reading_takes_no_option_of_a_compaction(call):
    with pytest.raises(ha.OptionsError, match="not max"):
        call([HELLO], max=5)


def test_public_names_show_no_private_module():
    classes = [it for name in ha.__all__ if isinstance(it := getattr(ha, name), type)]
    assert {it.__module__ for it in classes} == {"history_agent"}
    assert "History" in ha.__all__
    fold = ha.Fold(previous="a", transcript="b", tokens=1)
    assert repr(fold) == "Fold(previous='a', transcript='b', tokens=1)"
    with pytest.raises(TypeError):
        ha.Session(32_000)


def test_a_summarizers_exception_is_logged(caplog):
    error = RuntimeError("rate limited")

    def summarize(fold):
        raise error

    with caplog.at_level("DEBUG", "history_agent"), pytest.warns(ha.HistoryWarning):
        ha.compact(run(30), max=2_000, summarize=summarize)
    failures = [it for it in caplog.records if it.exc_info]
    assert {(it.levelname, it.exc_info[1]) for it in failures} == {("DEBUG", error)}
