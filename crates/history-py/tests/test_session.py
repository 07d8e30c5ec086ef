"""`Session`, and summarizers that are Python functions."""

import asyncio
import contextvars
import json
import os
import subprocess
from pathlib import Path

import pytest

import history_agent as ha
from histories import run, turns

OVERFLOW = {"error": {"code": "context_length_exceeded", "message": "Too long."}}


def recorded_runs():
    """A made-up run, and those in the folder that HISTORY_RUNS names, if any."""
    yield pytest.param(run(60), 3_000, id="made-up")
    folder = os.environ.get("HISTORY_RUNS")
    for path in sorted(Path(folder).rglob("*conversations.jsonl")) if folder else []:
        for number, line in enumerate(path.read_bytes().splitlines()):
            yield pytest.param(json.loads(line), 32_000, id=f"{path.parent.name}-{number}")


def command(*arguments, request):
    text = json.dumps(request, ensure_ascii=False, separators=(",", ":"))
    program = [os.environ["HISTORY_CLI"], *arguments]
    return subprocess.run(program, input=text.encode(), capture_output=True, check=True).stdout


@pytest.mark.filterwarnings("ignore::history_agent.HistoryWarning")
@pytest.mark.parametrize(("whole", "max"), list(recorded_runs()))
def test_fit_gives_the_commands_prompts(whole, max, tmp_path):
    file = tmp_path / "prompts.jsonl"
    command("replay", "--auto", "--max", str(max), "--prompts", file, "-", request=whole)
    session = ha.Session(max=max, auto=True)
    with file.open("rb") as lines:
        for request, line in zip(turns(whole), lines, strict=True):
            assert session.fit(request)["messages"] == json.loads(line)["messages"]


def test_count_gives_the_commands_figures():
    theirs, ours = json.loads(command("count", "--json", request=run(9))), ha.count(run(9))
    assert (ours["total"], ours["roles"]) == (theirs["total"], theirs["roles"])
    assert ours["messages"] == [row["tokens"] for row in theirs["messages"]]
    assert ours["request"] == sum(theirs["request"].values())


def test_a_message_that_was_changed_in_place_is_seen():
    session, request = ha.Session(), run(2)
    before = session.fit(request).report["tokens"]
    request["messages"][3]["content"] = "Empty."
    assert session.fit(request).report["tokens"] == ha.count(request)["total"] < before


def test_usage_corrects_the_count_and_an_overflow_shortens_the_prompt():
    session, request = ha.Session(max=10_000), run(10)
    prompt = session.fit(request)
    assert not session.record_usage(prompt, {"choices": []})
    assert session.record_usage(prompt, {"usage": {"prompt_tokens": 4_000}})
    prompt = session.fit(request)
    assert prompt.report["tokens"] == 4_000

    assert not session.record_overflow(prompt, RuntimeError("Rate limit reached"))
    assert asyncio.run(session.arecord_overflow(prompt, OVERFLOW))
    assert len(session.fit(request)["messages"]) < len(prompt["messages"])
    with pytest.raises(ha.InputError, match="the very prompt"):
        session.record_usage(dict(prompt), {})


def test_a_loop_that_retries_on_overflow_ends():
    session = ha.Session(auto=False)
    with pytest.raises(ha.IrreducibleError) as raised:
        for _ in range(30):
            session.record_overflow(session.fit(run(3)), OVERFLOW)
    assert raised.value.limit is None


def test_a_function_summarizes_once_for_each_compaction_even_across_a_checkpoint():
    folds = []

    def summarize(fold):
        folds.append(fold)
        return f"Summary number {len(folds)}."

    options = {"max": 2_000, "target": 1_200, "summarize": summarize, "summary_tokens": 300}
    session = ha.Session(**options)
    prompts = [session.fit(request) for request in turns(run(30))]
    assert len(folds) == sum(prompt.report["compactions"] for prompt in prompts) > 2
    assert (folds[0].previous, folds[0].tokens) == ("", 126)
    assert "user: Check every depot." in folds[0].transcript
    assert "Summary number 1." in folds[1].previous

    asked = len(folds)
    resumed = ha.Session(checkpoint=session.checkpoint(), **options)
    assert resumed.fit(list(turns(run(30)))[-1]) == prompts[-1]
    assert len(folds) == asked
    with pytest.raises(ha.CheckpointError):
        ha.Session(checkpoint="{")


def test_both_kinds_of_summarizer_work_in_asyncio_and_see_the_callers_context():
    tenant = contextvars.ContextVar("tenant")

    async def awaited(fold):
        await asyncio.sleep(0)
        return f"For {tenant.get()}."

    async def main(summarize):
        tenant.set("Acme")
        return await ha.acompact(run(20), max=2_000, summarize=summarize)

    for summarize in [awaited, lambda fold: f"For {tenant.get()}."]:
        assert "For Acme." in asyncio.run(main(summarize)).report["summary"]
    with pytest.raises(ha.OptionsError, match="async"):
        ha.compact(run(20), max=2_000, summarize=awaited)


def failing(fold):
    raise ConnectionError("https://example.com/?key=sk-made-up")


@pytest.mark.parametrize(
    ("summarize", "why"),
    [(failing, r"it raised ConnectionError at test_session.py:\d+$"), (lambda fold: 7, "int")],
)
def test_the_digest_stands_in_for_a_summarizer_that_fails(summarize, why):
    with pytest.warns(ha.HistoryWarning, match=why):
        prompt = ha.compact(run(20), max=2_000, summarize=summarize)
    assert prompt == ha.compact(run(20), max=2_000, summarize="digest")


def test_auto_is_on_unless_it_is_turned_off():
    for fit in [ha.compact, lambda body, **options: ha.Session(**options).fit(body)]:
        assert "ZQ-481" in fit(run(30), max=2_000).report["summary"]
        assert fit(run(30), max=2_000, auto=False).report["summary"] is None


def test_a_session_answers_a_look_up_and_a_resumed_one_does_so_in_its_next_prompt():
    request, session = run(40), ha.Session(max=3_000)
    wanted = request["messages"][3]["content"]
    assert json.dumps(wanted) not in json.dumps(session.fit(request))
    assert wanted in session.recall({"query": "h4"})

    resumed = ha.Session(max=3_000, checkpoint=session.checkpoint())
    function = {"name": ha.RECALL_NAME, "arguments": '{"query": "h4"}'}
    call = {"id": "look", "type": "function", "function": function}
    result = {"role": "tool", "tool_call_id": "look", "content": resumed.recall({"query": "h4"})}
    request["messages"] += [{"role": "assistant", "tool_calls": [call]}, result]
    assert wanted in resumed.fit(request)["messages"][-1]["content"]
    assert result["content"] == ha.recall_placeholder({"query": "h4"})
