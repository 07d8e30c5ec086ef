"""Each turn's log record and span."""

import asyncio
import logging

import openai
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import history_agent as ha
from histories import run, turns
from history_agent.openai import HttpClient


@pytest.fixture
def spans(monkeypatch):
    """Gives the spans that have ended. The global provider can be set only once, so it is not."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def test_each_turn_is_a_span_and_a_record_with_figures_and_no_text(spans, caplog):
    caplog.set_level(logging.DEBUG, "history_agent")
    session = ha.Session(max=2_000)
    reports = [session.fit(request).report for request in turns(run(30))]
    assert {it["compactions"] for it in reports} == {0, 1}
    for report, span, record in zip(reports, spans(), caplog.records, strict=True):
        assert span.name == "history.turn"
        for name in ("tokens", "max", "compactions", "model"):
            assert span.attributes[f"history.{name}"] == record.history[name] == report[name]
        assert record.levelname == ("INFO" if report["compactions"] else "DEBUG")
        assert "ZQ-481" not in span.to_json() + str(vars(record))


def test_a_turn_is_inside_the_callers_span_and_around_the_summarizers(spans):
    tracer = trace.get_tracer("test")

    async def summarize(fold):
        with tracer.start_as_current_span("summarize"):
            return "Depots were checked."

    async def main():
        with tracer.start_as_current_span("request"):
            await ha.acompact(run(30), max=2_000, summarize=summarize)

    asyncio.run(main())
    inner, turn, outer = spans()
    assert (inner.parent, turn.parent) == (turn.context, outer.context)


def test_a_failed_turn_gives_only_the_class_of_its_error(spans):
    with pytest.raises(ha.OversizeError) as raised:
        ha.compact([{"role": "system", "content": "Audit. " * 900}], max=100, oversize="error")
    (span,) = spans()
    assert span.attributes["error.type"] == "OversizeError" and not span.status.is_ok
    assert str(raised.value) not in span.to_json() and not span.events


def test_a_prompt_over_its_budget_is_logged_as_a_warning(caplog):
    with pytest.warns(ha.HistoryWarning):
        ha.compact([{"role": "system", "content": "Audit. " * 900}], max=100)
    (record,) = caplog.records
    assert record.levelname == "WARNING" and record.history["over_by"] > 0


def test_a_stored_conversation_and_an_adapters_tries_are_turns(spans, provider):
    chat = ha.Conversation(":memory:", "c1")
    chat.push({"role": "user", "content": "Hello."})
    tokens = chat.context({"model": "gpt-5"}).report["tokens"]
    assert [span.attributes["history.tokens"] for span in spans()] == [tokens]

    provider.context = 4_000
    openai.OpenAI(http_client=HttpClient()).chat.completions.create(**run(40))
    refused, accepted = (span.attributes["history.tokens"] for span in spans()[1:])
    assert refused > 4_000 >= accepted
