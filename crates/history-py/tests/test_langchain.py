"""LangChain's agents, over each of the three APIs."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import history_agent as ha
from histories import BUDGET, MAX, QUESTIONS, SYSTEM, read, text
from history_agent.langchain import HistoryMiddleware

MODELS = {
    "chat": lambda: ChatOpenAI(model="gpt-5", use_responses_api=False),
    "responses": lambda: ChatOpenAI(model="gpt-5", use_responses_api=True),
    "anthropic": lambda: ChatAnthropic(model="claude-opus-4-8", max_tokens=100),
}


def converse(api, is_async, **options):
    middleware = [HistoryMiddleware(**options)]
    agent = create_agent(MODELS[api](), [read], system_prompt=SYSTEM, middleware=middleware)

    async def main():
        state = {"messages": []}
        for question in QUESTIONS:
            state["messages"].append(HumanMessage(question))
            state = await agent.ainvoke(state) if is_async else agent.invoke(state)
        return state["messages"]

    return asyncio.run(main())


@pytest.mark.parametrize(("api", "is_async"), [*((api, False) for api in MODELS), ("chat", True)])
def test_a_long_conversation_fits_and_the_state_keeps_it_all(provider, api, is_async):
    assert len(converse(api, is_async, **BUDGET)) == 96
    provider.assert_kept_within(MAX)


def test_usage_corrects_the_count(provider):
    provider.scale = 1.3
    converse("chat", False, **BUDGET)
    provider.assert_kept_within(MAX + 150)


@pytest.mark.parametrize(("api", "is_async"), [("chat", False), ("anthropic", True)])
def test_an_overflow_is_sent_again_shorter_and_does_not_recur(provider, api, is_async):
    provider.context = MAX
    converse(api, is_async, auto=True)
    assert (len(provider.refused), len(provider.accepted)) == (1, 48)


def sent(messages, model="gpt-5", **options):
    """The messages that the model is given."""
    seen = []

    def handler(request):
        seen.append(request)
        return ModelResponse([AIMessage("Done.")])

    model, system = ChatOpenAI(model=model), SystemMessage(SYSTEM)
    request = ModelRequest(model=model, messages=messages, system_message=system)
    HistoryMiddleware(**options).wrap_model_call(request, handler)
    assert seen[0].system_message is system
    return seen[0].messages


def call(n, name="read", **args):
    use = {"type": "tool_use", "id": f"t{n}", "name": name, "input": args}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    calls = [{"id": f"t{n}", "name": name, "args": args}]
    return AIMessage([thought, use], tool_calls=calls, id=f"a{n}", response_metadata={"n": n})


def test_what_stays_is_the_same_object_and_an_edit_changes_only_its_part(provider):
    image = {"type": "image", "url": "https://example.com/a.png"}
    result = ToolMessage(text(1, 3_000), tool_call_id="t1", artifact=[1], status="error", id="r1")
    messages = [HumanMessage(["Look.", image]), call(1), result]
    first, second, third = sent(messages, max_result=200)
    assert first is messages[0] and second is messages[1]
    assert 100 < len(third.content) < 1_500
    assert third == result.model_copy(update={"content": third.content})


def test_a_call_without_its_result_gets_one_and_a_result_without_its_call_is_quoted(provider):
    stray = ToolMessage("Twelve.", tool_call_id="t9")
    prompt = sent([HumanMessage("Go."), call(1), HumanMessage("Stop."), AIMessage("Ok."), stray])
    assert (type(prompt[2]), prompt[2].tool_call_id) == (ToolMessage, "t1")
    assert type(prompt[-1]) is HumanMessage and "Twelve." in prompt[-1].content


@pytest.mark.parametrize(
    ("model", "keeps"), [("claude-opus-4-8", True), ("claude-opus-5-1", False)]
)
def test_thinking_goes_at_a_compaction_if_the_model_binds_it(provider, model, keeps):
    messages = [HumanMessage("Go.")]
    for n in range(6):
        messages += [call(n), ToolMessage(text(n, 200), tool_call_id=f"t{n}")]
    # The last result brings the compaction.
    messages[-1] = ToolMessage(text(9, 600), tool_call_id="t5")
    last = sent(messages, model, max=3_000, target=2_000)[-2]
    assert [block["type"] for block in last.content] == ["thinking"] * keeps + ["tool_use"]
    assert (last.id, last.tool_calls) == ("a5", messages[-2].tool_calls)


def test_shortened_arguments_are_the_same_in_the_call_and_in_its_block(provider):
    messages = [HumanMessage("Go.")]
    for n in range(3):
        write = call(n, "write_file", path=f"{n}.txt", content=text(n, 3_000))
        messages += [write, ToolMessage("Written.", tool_call_id=f"t{n}")]
    prompt = sent(messages, max=9_000, auto=True)
    edited = [it for it in prompt if isinstance(it, AIMessage) and it not in messages]
    assert edited
    for message in edited:
        assert message.content[1]["input"] == message.tool_calls[0]["args"]
        assert len(json.dumps(message.tool_calls)) < 1_000


def test_a_providers_compaction_item_stays_ahead_of_the_summary(provider):
    item = AIMessage([{"type": "compaction", "content": "The story so far."}, "Going on."])
    messages = [HumanMessage("Go."), item, HumanMessage("More.")]
    for n in range(12):
        messages += [call(n), ToolMessage(text(n, 400), tool_call_id=f"t{n}")]
    prompt = sent(messages, max=3_000, auto=True)
    summary = next(at for at, it in enumerate(prompt) if "<earlier_messages>" in str(it.content))
    assert item in prompt[:summary]


def test_thinking_that_the_provider_refuses_is_removed_and_the_call_is_made_again(provider):
    behind_gateway = call(1).model_copy(update={"additional_kwargs": {"thinking_blocks": [{}]}})
    messages = [HumanMessage("Go."), behind_gateway, ToolMessage("12", tool_call_id="t1")]
    seen = []

    def handler(request):
        seen.append(request.messages[1])
        if "thinking" in repr(seen[-1]):
            raise RuntimeError("Invalid `signature` in `thinking` block.")
        return ModelResponse([AIMessage("Done.")])

    request = ModelRequest(model=ChatOpenAI(model="an-alias"), messages=messages)
    HistoryMiddleware(max=3_000).wrap_model_call(request, handler)
    assert [len(it.content) for it in seen] == [2, 1]


@pytest.mark.parametrize(("api", "is_async"), [("chat", True), ("anthropic", False)])
def test_the_model_gets_back_a_result_that_has_left(provider, api, is_async):
    provider.look_ups = {40: "h3 h4"}
    converse(api, is_async, **BUDGET)
    provider.assert_looked_up(40, text("depot/0.txt", 200).splitlines()[8])


@pytest.mark.parametrize("options", [{"recall": False}, {"auto": False}])
def test_the_tool_can_be_left_out(options):
    assert HistoryMiddleware(**options).tools == []


def test_each_prompts_report_is_handed_over(provider):
    reports = []
    converse("chat", False, on_report=reports.append, **BUDGET)
    assert len(reports) == 48 and {it["compactions"] for it in reports} == {0, 1}


@pytest.mark.parametrize("api", MODELS)
def test_a_session_fits_the_messages_of_a_plain_graph(provider, api):
    name = "claude-opus-4-8" if api == "anthropic" else "gpt-5"
    session, model = ha.Session(model=name, **BUDGET), MODELS[api]().bind_tools([read])

    def call_model(state):
        prompt = session.fit([("system", SYSTEM), *state["messages"]])
        assert prompt[-1] is state["messages"][-1] or "<recalled" in prompt[-1].text
        reply = model.invoke(prompt)
        assert session.record_usage(prompt, reply)
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_node(call_model).add_node("tools", ToolNode([read]))
    graph.add_edge(START, "call_model").add_edge("tools", "call_model")
    agent, state = graph.add_conditional_edges("call_model", tools_condition).compile(), []
    for question in QUESTIONS:
        state = agent.invoke({"messages": [*state, question]})["messages"]
    assert len(state) == 96
    provider.assert_kept_within(MAX)
    assert "ZQ-481" in session.recall({"query": "locker code"})


def test_a_request_may_hold_langchains_messages():
    messages = [HumanMessage("Go."), call(1), ToolMessage(text(1, 3_000), tool_call_id="t1")]
    prompt = ha.compact({"model": "gpt-5", "messages": messages}, max=1_000)
    assert prompt["messages"][0] is messages[0] and prompt.report["tokens"] <= 1_000
    assert prompt["messages"][2].tool_call_id == "t1" and len(messages[2].content) > 9_000
    with pytest.raises(ha.InputError, match="LangChain cannot read"):
        ha.compact([*messages, 7])
    with pytest.raises(ha.OptionsError, match="cache_markers"):
        ha.compact(messages, cache_markers=True)
