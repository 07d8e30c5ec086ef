"""Finding messages by meaning, with a function as the embedder."""

import asyncio

import pytest

import history_agent as ha

FACT = "Rex, a beagle, sleeps under our stairs."
# The record is too small to keep the fact by luck.
BUDGET = {"max": 1_000, "summary_tokens": 60}
# No test is to depend on how fast the machine is.
OPTIONS = {**BUDGET, "embedding_timeout": 600}


def chat():
    texts = [f"Report {n}: clouds move east, and rain follows them by noon." for n in range(200)]
    texts[41] = FACT
    texts.append("Which dog do I own?")
    return [{"role": ["user", "assistant"][n % 2], "content": it} for n, it in enumerate(texts)]


def embed(texts):
    return [(1, 0) if "beagle" in text or "dog" in text else (0, 1) for text in texts]


def recalls(messages):
    return FACT in str(messages[-1])


def test_a_plain_function_finds_what_words_do_not():
    assert not recalls(ha.compact(chat(), **BUDGET))
    assert recalls(ha.compact(chat(), embed=embed, **OPTIONS))
    assert recalls(ha.Session(embed=embed, **OPTIONS).fit(chat()))


def test_an_async_function_runs_in_its_callers_loop_and_serves_blocking_calls_too():
    loops = []

    async def embed_async(texts):
        loops.append(asyncio.get_running_loop())
        return embed(texts)

    async def main():
        assert recalls(await ha.Session(embed=embed_async, **OPTIONS).afit(chat()))
        assert set(loops) == {asyncio.get_running_loop()}

    asyncio.run(main())
    assert recalls(ha.compact(chat(), embed=embed_async, **OPTIONS))


def test_a_conversation_keeps_its_vectors(tmp_path):
    seen = []

    def open_chat():
        def noting(texts):
            seen.extend(texts)
            return embed(texts)

        return ha.Conversation(tmp_path / "a.db", "c", embed=noting, embedding_model="m", **OPTIONS)

    first = open_chat()
    first.push_all(chat())
    first.embed_missing()
    assert recalls(open_chat().context({})["messages"])
    assert len(seen) == len(chat())


@pytest.mark.parametrize(
    ("faulty", "why"),
    [
        (lambda texts: {}["sk-hush"], "raised KeyError"),
        (lambda texts: None, "raised TypeError"),
        (lambda texts: [[1.0]], "one vector"),
    ],
)
def test_a_faulty_function_is_a_warning(faulty, why):
    with pytest.warns(ha.HistoryWarning, match=f"go by words.*{why}") as caught:
        assert ha.compact(chat(), embed=faulty, **OPTIONS) == ha.compact(chat(), **BUDGET)
    assert "sk-hush" not in str(caught[0].message)

    conversation = ha.Conversation(":memory:", "c", embed=faulty, embedding_model="m")
    conversation.push_all(chat())
    with pytest.raises(ha.EmbeddingError, match=why):
        conversation.embed_missing()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"embed": "minilm"}, "must be a function"),
        ({"embed": embed}, "needs embedding_model"),
        ({"embed": embed, "auto": False}, "needs auto"),
        ({"embed": embed, "embedding_url": "http://127.0.0.1/v1"}, "not both"),
    ],
)
def test_wrong_options_are_refused(options, why):
    with pytest.raises(ha.OptionsError, match=why):
        ha.Conversation(":memory:", "c", **options)
