"""The OpenAI Agents SDK, over Responses and over Chat Completions."""

import asyncio
import json

import openai
import pytest
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    function_tool,
)
from agents.run import CallModelData, ModelInputData

import history_agent as ha
from histories import BUDGET, MAX, QUESTIONS, SYSTEM, read, text
from history_agent.openai_agents import DurableSession, InputFilter

MODELS = [OpenAIResponsesModel, OpenAIChatCompletionsModel]


def converse(model, new_session, new_filter=lambda: None):
    """Each run has a new session and filter, as after a restart."""

    async def main():
        async with openai.AsyncOpenAI() as client:
            tools = [function_tool(read)]
            agent = Agent("audit", instructions=SYSTEM, model=model("gpt-5", client), tools=tools)
            for question in QUESTIONS:
                config = RunConfig(call_model_input_filter=new_filter(), tracing_disabled=True)
                await Runner.run(agent, question, session=new_session(), run_config=config)

    asyncio.run(main())


@pytest.mark.parametrize("model", MODELS)
def test_the_filter_fits_every_call(provider, tmp_path, model):
    def new_session():
        return DurableSession(tmp_path / "agent.db", "c1", compact=False)

    converse(model, new_session, lambda: InputFilter(**BUDGET))
    assert len(provider.accepted) == 48
    # The filter counts the items as they are, and the SDK turns them into Chat's only later.
    provider.assert_kept_within(MAX if model is OpenAIResponsesModel else MAX * 1.02)
    assert json.dumps(asyncio.run(new_session().get_items())).count("function_call_output") == 40


@pytest.mark.parametrize("model", MODELS)
def test_the_session_alone_fits_runs_for_which_there_is_a_reserve(provider, tmp_path, model):
    def new_session():
        return DurableSession(tmp_path / "agent.db", "c1", max=7_000, reserve=2_300, auto=True)

    converse(model, new_session)
    provider.assert_kept_within(7_000, nearly_full=4_500)
    answer = new_session().recall_tool().on_invoke_tool(None, '{"query": "locker code"}')
    assert "ZQ-481" in asyncio.run(answer)


def test_the_session_gives_items_back_as_they_were_added():
    words = [{"type": "output_text", "text": "Looking.", "annotations": []}]
    items = [
        {"role": "user", "content": "Stock of A7?"},
        {"id": "__fake_id__", "type": "message", "role": "assistant", "content": words},
        {
            "id": "__fake_id__",
            "type": "function_call",
            "call_id": "c",
            "name": "f",
            "arguments": "",
        },
    ]

    async def main():
        session = DurableSession(":memory:", "c1", max=9_000)
        assert (await session.get_items(), await session.pop_item()) == ([], None)
        await session.add_items(items)
        assert await session.get_items() == items
        assert (await session.get_items(2), await session.get_items(0)) == (items[1:], [])
        assert await session.pop_item() == items[2]
        assert await session.get_items(9) == items[:2]
        # A prompt has no id that the provider would refuse.
        assert {**(await session.get_items())[1], "id": "__fake_id__"} == items[1]
        await session.clear_session()
        assert await session.get_items() == []

    asyncio.run(main())


def test_the_filter_returns_the_runs_own_items_and_leaves_a_continuation_alone():
    def filtered(items):
        data = CallModelData(ModelInputData(items, SYSTEM), Agent("audit", model="gpt-5"), None)
        return asyncio.run(InputFilter(max_result=200)(data)).input

    call = {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": text(1, 3_000)}
    items = [{"role": "user", "content": "Read it."}, call, result]
    first, second, third = filtered(items)
    assert first is items[0] and second is call
    assert third.keys() == result.keys() and len(third["output"]) < 1_500
    assert filtered([result]) == [result]


def test_the_session_has_an_owner_and_hands_over_no_metadata():
    item = {"role": "user", "content": "Hello."}
    session = DurableSession(":memory:", "c1", owner="ann", max=1_000)
    session.conversation.push({**item, "metadata": {"via": "app"}})
    assert session.conversation.info()["owner"] == "ann"
    assert [asyncio.run(session.get_items(limit)) for limit in (None, 1)] == [[item], [item]]


def test_the_session_keeps_its_budget_under_a_limit():
    items = [{"role": ["user", "assistant"][n % 2], "content": text(n, 100)} for n in range(41)]
    call = {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": "Twelve."}

    async def main():
        session = DurableSession(":memory:", "c1", max=1_000, auto=True)
        await session.add_items([*items, call, result])
        assert ha.count(await session.get_items(31), format="responses")["total"] <= 1_000
        # This is how the SDK checks a write, so it is not repaired.
        assert await session.get_items(1) == [result]

    asyncio.run(main())


@pytest.mark.parametrize(
    "options", [{"oversize": "error"}, {"cache_markers": True}, {"format": "anthropic"}]
)
def test_an_option_that_could_have_no_effect_is_refused(options):
    with pytest.raises(ha.OptionsError, match=next(iter(options))):
        InputFilter(**options)


@pytest.mark.parametrize("model", MODELS)
def test_the_filter_gives_the_model_back_a_result_that_has_left(provider, tmp_path, model):
    def new_session():
        return DurableSession(tmp_path / "agent.db", "c1", compact=False)

    provider.look_ups = {40: "h3 h4"}
    converse(model, new_session, lambda: InputFilter(**BUDGET))
    provider.assert_looked_up(40, text("depot/0.txt", 200).splitlines()[8])
    assert json.dumps(provider.accepted[-1][1]["tools"]).count(ha.RECALL_NAME) == 1


def test_each_prompts_report_is_handed_over(provider, tmp_path):
    of_runs, of_calls = [], []
    converse(
        MODELS[0],
        lambda: DurableSession(tmp_path / "agent.db", "c1", max=99_000, on_report=of_runs.append),
        lambda: InputFilter(on_report=of_calls.append, **BUDGET),
    )
    # The first run finds the session empty.
    assert (len(of_runs), len(of_calls)) == (len(QUESTIONS) - 1, 48)
    assert of_runs[-1]["tokens"] > MAX >= of_calls[-1]["tokens"]
