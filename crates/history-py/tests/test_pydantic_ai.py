"""pydantic-ai's agents, over each of the three APIs."""

import asyncio
from dataclasses import replace

import pytest
from pydantic_ai import Agent
from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.test import TestModel

from histories import BUDGET, MAX, QUESTIONS, SYSTEM, read, text
from history_agent.pydantic_ai import HistoryCapability

MODELS = ["openai-chat:gpt-5", "openai-responses:gpt-5", "anthropic:claude-opus-4-8"]


def converse(model, streams=False, **options):
    agent = Agent(
        model, instructions=SYSTEM, tools=[read], capabilities=[HistoryCapability(**options)]
    )

    async def ignore(context, events):
        async for _ in events:
            pass

    async def main():
        history, handler = [], ignore if streams else None
        for question in QUESTIONS:
            result = await agent.run(
                question, message_history=history, event_stream_handler=handler
            )
            history = result.all_messages()
        return history

    return asyncio.run(main())


@pytest.mark.parametrize("model", MODELS)
def test_a_long_conversation_fits_and_the_history_keeps_it_all(provider, model):
    assert len(converse(model, **BUDGET)) == 96
    provider.assert_kept_within(MAX)


def test_a_streams_usage_corrects_the_count(provider):
    provider.scale = 1.3
    converse(MODELS[0], streams=True, **BUDGET)
    provider.assert_kept_within(MAX + 150)


@pytest.mark.parametrize(("model", "streams"), [(MODELS[0], False), (MODELS[2], True)])
def test_an_overflow_is_sent_again_shorter_and_does_not_recur(provider, model, streams):
    provider.context = MAX
    converse(model, streams, auto=True)
    assert (len(provider.refused), len(provider.accepted)) == (1, 48)


def sent(messages, **options):
    """The messages that the model is given."""
    context = ModelRequestContext(
        model=TestModel(),
        messages=messages,
        model_settings=None,
        model_request_parameters=ModelRequestParameters(),
    )
    return asyncio.run(HistoryCapability(**options).prepare_model_request(None, context)).messages


def step(n, words):
    call = ai.ToolCallPart("read", {"path": str(n)}, f"t{n}")
    result = ai.ToolReturnPart("read", text(n, words), f"t{n}", metadata={"n": n})
    return [ai.ModelResponse([ai.ThinkingPart("Hm."), call]), ai.ModelRequest([result], run_id="r")]


def test_what_stays_is_the_same_object_and_an_edit_changes_only_its_part():
    asked = ai.UserPromptPart(["Look.", ai.ImageUrl("https://example.com/a.png"), ai.CachePoint()])
    messages = [ai.ModelRequest([ai.SystemPromptPart(SYSTEM), asked]), *step(1, 3_000)]
    first, second, third = sent(messages, max_result=200)
    assert first is messages[0] and second is messages[1]
    content = third.parts[0].content
    assert 100 < len(content) < 1_500
    assert third == replace(messages[2], parts=[replace(messages[2].parts[0], content=content)])


def test_the_system_prompt_and_a_change_of_tools_outlast_their_requests():
    system, change = ai.SystemPromptPart(SYSTEM), ai.ToolAvailabilityDeltaPart(tools_added=["read"])
    messages = [ai.ModelRequest([system, ai.UserPromptPart("Start."), change]), *step(0, 200)]
    messages += [
        ai.ModelResponse([ai.TextPart("Done.")]),
        ai.ModelRequest.user_text_prompt("More."),
    ]
    for n in range(1, 9):
        messages += step(n, 200)
    parts = [part for it in sent(messages, max=1_200, auto=False) for part in it.parts]
    assert parts[:3] == [system, change, messages[4].parts[0]]
    assert parts[-1] is messages[-1].parts[0] and len(parts) < 15


def test_capabilities_with_other_options_are_not_equal():
    capability = HistoryCapability(max=500)
    assert capability != HistoryCapability(max=900)
    assert capability == asyncio.run(capability.for_run(None))


def test_a_providers_compaction_item_stays():
    item = ai.ModelResponse([ai.CompactionPart(encrypted_content="c2ln", provider_name="openai")])
    ask = ai.ModelRequest.user_text_prompt
    messages = [ask("Start."), item, ask("More."), *(it for n in range(9) for it in step(n, 200))]
    prompt = sent(messages, max=1_200)
    assert item in prompt and len(prompt) < len(messages)


def test_bound_thinking_goes_when_an_edit_changes_what_precedes_it():
    messages = [ai.ModelRequest.user_text_prompt("Start."), *step(0, 3_000), *step(1, 10)]
    prompt = sent(messages, max_result=200, model="claude-opus-5-6")
    thinks = [isinstance(it.parts[0], ai.ThinkingPart) for it in prompt[1::2]]
    assert thinks == [True, False]


@pytest.mark.parametrize("model", MODELS)
def test_the_model_gets_back_a_result_that_has_left(provider, model):
    provider.look_ups = {40: "h3-h5"}
    converse(model, **BUDGET)
    provider.assert_looked_up(40, text("depot/0.txt", 200).splitlines()[8])


def test_each_prompts_report_is_handed_over(provider):
    reports = []
    converse(MODELS[0], on_report=reports.append, **BUDGET)
    assert len(reports) == 48 and {it["compactions"] for it in reports} == {0, 1}
