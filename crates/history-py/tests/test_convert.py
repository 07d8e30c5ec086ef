"""`convert` and `aconvert`."""

import asyncio

import pytest

import history_agent as ha
from histories import TOOL, step

ASK = {"role": "user", "content": "Stock of A7?"}


def test_a_request_is_converted_with_its_tools_and_system_prompt():
    messages = [{"role": "system", "content": "Be brief."}, ASK, *step(0)]
    body = {"model": "gpt-5", "tools": [TOOL], "seed": 7, "messages": messages}
    converted = ha.convert(body, "anthropic", model="claude-opus-5")
    request = converted["request"]
    assert (request["model"], request["system"]) == ("claude-opus-5", "Be brief.")
    assert request["tools"][0]["input_schema"] == TOOL["function"]["parameters"]
    assert ha.check(request) == []
    loss = {"position": None, "kind": "setting", "text": 'dropped the setting "seed"'}
    assert (converted["losses"], converted["repairs"]) == ([loss], [])
    assert asyncio.run(ha.aconvert(body, to="anthropic", model="claude-opus-5")) == converted


def test_a_request_for_boto3_has_its_files_as_bytes():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    for model, data in [("nova", b"hi"), (None, "aGk=")]:
        converted = ha.convert([{"role": "user", "content": [image]}], "converse", model=model)
        assert converted["request"]["messages"][0]["content"][0]["image"]["source"]["bytes"] == data


def test_mistakes_raise_typed_errors():
    with pytest.raises(ha.OptionsError, match="is not a format"):
        ha.convert([ASK], "cohere")
    with pytest.raises(ha.InputError, match="index 1"):
        ha.convert([ASK, {"content": "Who?"}], "gemini")
