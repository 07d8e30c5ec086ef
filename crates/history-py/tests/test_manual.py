"""The manual's examples, as a reader would paste them, against the scripted provider."""

import os
import re
from pathlib import Path

import pytest

import history_agent as ha

DOCS = Path(__file__).parents[3] / "docs"


def examples(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    return [pytest.param(block, id=f"{page}-{n}") for n, block in enumerate(blocks, 1)]


@pytest.mark.parametrize("example", examples("guides/python.md") + examples("python.md"))
def test_an_example_gets_an_answer(example, provider, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    assert "are in order" in capsys.readouterr().out + str(names.get("messages"))
    assert provider.accepted and not provider.refused


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_guide_to_an_assistant_prints_what_it_says(
    kind, provider, tmp_path, monkeypatch, capsys
):
    url = str(tmp_path / "assistant.db")
    if kind == "postgres":
        url = os.environ.get("HISTORY_POSTGRES") or pytest.skip("there is no Postgres")
    monkeypatch.setenv("DATABASE_URL", url)
    provider.look_ups = {number: "allergic" for number in range(0, 20, 6)}
    # OpenAI fails twice, in the middle of the first answer's calls.
    provider.fault = lambda body: (
        "gpt" in body["model"] and len(provider.accepted) in (2, 3) and "?"
    )
    names = {}
    for example in examples("guides/many-users.md"):
        exec(example.values[0], names)

    text = (DOCS / "guides/many-users.md").read_text()
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL))
    sent = str(provider.accepted)
    assert (
        "/h1 user: I am allergic to peanuts." in sent
        and "/h1 user: I am allergic to cats" not in sent
    )
    assert "metadata" not in sent and len(provider.refused) == 2
    assert [format for format, _ in provider.accepted[1:5]] == ["chat", *["anthropic"] * 2, "chat"]
    assert all(ha.check(body, format=format) == [] for format, body in provider.accepted)


@pytest.mark.parametrize("example", examples("meaning.md"))
def test_the_example_of_an_embedder_finds_its_message(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out == "Rex is a beagle.\n"
