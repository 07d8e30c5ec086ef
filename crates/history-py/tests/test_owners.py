"""Owners, labels, pages and versions, on each store."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest

import history_agent as ha

REQUEST = {"model": "gpt-5"}


def user(text, **rest):
    return {"role": "user", "content": text, **rest}


def assistant(text):
    return {"role": "assistant", "content": text}


def random_name():
    return uuid.uuid4().hex


def chat_of(owner, *messages):
    chat = owner.open(random_name())
    chat.push_all(messages)
    return chat


@pytest.fixture
def ann(store):
    return ha.Owner(store, random_name())


@pytest.fixture
def bob(store):
    return ha.Owner(store, random_name())


def test_an_owner_lists_a_page_at_a_time(ann, bob):
    first, second, third = (chat_of(ann, user("Hi")) for _ in range(3))
    chat_of(bob, user("Hi"))
    first.push(assistant("Hello."))
    first.set_title("Greetings")
    first.set_metadata({"pinned": True})

    page = ann.conversations(limit=2)
    assert [info["name"] for info in page] == [first.name, third.name]
    assert page[0] == first.info() and set(page[0]) == ha.Info.__required_keys__
    assert (page[0]["title"], page[0]["metadata"]) == ("Greetings", {"pinned": True})
    assert abs(datetime.now(UTC) - page[0]["updated"]) < timedelta(minutes=5)
    assert asyncio.run(ann.aconversations(after=page[1]["cursor"])) == [second.info()]
    assert ann.open(random_name()).info() is None
    with pytest.raises(ha.InputError, match="cursor"):
        ann.conversations(after="page 2")


def test_anothers_conversation_is_refused_also_by_an_object_that_is_open(store, ann, bob):
    early = bob.open(random_name())
    assert early.messages() == {}
    anns = ann.open(early.name)
    anns.push(user("My PIN is 4711."))
    for chat in (early, bob.open(early.name)):
        for call in (chat.messages, chat.page, chat.info, chat.delete):
            with pytest.raises(ha.OtherOwnerError):
                call()
    with pytest.raises(TypeError):
        ha.Owner(store, None)

    fork = anns.fork(random_name())
    anns.set_owner(bob.name)
    assert list(early.messages()) == ["h1"]
    with pytest.raises(ha.OtherOwnerError):
        fork.page()


def test_a_search_and_a_look_up_stay_with_the_owner(ann, bob):
    told = chat_of(ann, user("My locker is QX7741."))
    chat_of(bob, user("My locker is BB1111."))
    assert [(it["conversation"], it["id"]) for it in ann.search("locker")] == [(told.name, "h1")]

    chat = chat_of(ann, user("Hello."))
    assert "QX7741" not in chat.recall({"query": "locker"})
    answer = chat.recall({"query": "locker"}, across=True)
    assert f"{told.name}/h1 user: My locker is QX7741." in answer and "BB1111" not in answer
    assert "other conversations" in ha.recall_tool(across=True)["function"]["description"]


def test_pages_have_metadata_and_prompts_do_not(ann):
    chat = chat_of(ann, user("One", metadata={"via": "app"}), assistant("Two"), user("Three"))
    chat.set_message_metadata("h2", {"stars": 5})
    assert chat.context(REQUEST)["messages"] == [user("One"), assistant("Two"), user("Three")]
    assert [it["id"] for it in chat.page(limit=1)] == ["h3"]
    assert [it["metadata"] for it in chat.page("h3")] == [{"via": "app"}, {"stars": 5}]
    assert set(chat.get("h1")) == ha.Found.__required_keys__
    with pytest.raises(ha.InputError):
        chat.set_metadata(object())


def test_forks_are_versions_and_are_redacted_and_erased_together(ann, bob):
    chat = chat_of(ann, user("My PIN is 4711."), assistant("Red."))
    again = chat.fork(random_name(), before="h2")
    again.push(assistant("Blue."))
    assert again.versions() == [{"id": "h2", "conversations": [chat.name, again.name], "index": 1}]
    assert [it["forked_from"] for it in ann.conversations(one_per_family=True)] == [chat.name]

    again.redact("h1")
    assert chat.get("h1")["text"] == "[redacted]"
    kept = chat_of(bob, user("Hi"))
    assert (ann.erase(), ann.conversations(), len(kept.page())) == (2, [], 1)


def test_idle_conversations_expire(tmp_path):
    store = ha.Store(tmp_path / "agent.db")
    ha.Conversation(store, "c1").push(user("Hi"))
    assert store.delete_idle(datetime.now() - timedelta(days=1)) == 0
    assert asyncio.run(store.adelete_idle(datetime.now(UTC) + timedelta(days=1))) == 1
    assert store.conversations() == {}
