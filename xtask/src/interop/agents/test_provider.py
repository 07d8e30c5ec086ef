"""Shows that the scripted provider's checks can fail, and that it bills as documented."""

import unittest
from typing import Any

from bills import Comparison
from look_ups import Call, CannotLookUp, LookUp
from prompt_blocks import blocks_of, tokens_in
from prompt_cache import TERMS, Cache
from provider import Refusal, Request
from replies import Json, Reply, anthropic
from screenplay import Script, Step
from scripted_model import ScriptedModel

MODEL = "claude-opus-5-5"
MARKER = {"cache_control": {"type": "ephemeral"}}
RULE = "Use tabs."
TOOLS: list[Json] = [{"name": "read"}]


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def message(role: str, *blocks: Json) -> Json:
    return {"role": role, "content": list(blocks)}


def shell(tool: str, command: str) -> Call:
    return tool, {"command": command}


def request(messages: list[Json], betas: str = "", **fields: Any) -> Request:
    body = {"model": MODEL, "tools": TOOLS, "messages": messages, **fields}
    return Request("/v1/messages", "", body, messages, betas)


class Checks(unittest.TestCase):
    """Each test spoils the fourth request of a sound conversation."""

    def setUp(self) -> None:
        steps = [Step("Next.", ("read", {}), {"the rules": RULE}, set())] * 9
        script = Script(lambda path: ("read", {}), None, {}, steps)
        self.model = ScriptedModel(script, MODEL, 10_000, None, observing=False)
        self.addCleanup(self.model.server_close)
        self.addCleanup(self.model.shutdown)
        self.messages = [message("user", text(RULE))]
        for _ in range(3):
            reply, _ = anthropic(self.model.answer(request(self.messages)))
            result = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"]}
            self.messages.append(message("assistant", *reply["content"]))
            self.messages.append(message("user", result | {"content": "a line " * 50}))

    def faults(self, **fields: Any) -> list[str]:
        self.model.answer(request(self.messages, **fields))
        return list(self.model.noted)

    def assert_refused(self, words: str, **fields: Any) -> None:
        with self.assertRaisesRegex(Refusal, words):
            self.faults(**fields)
        self.assertTrue(self.model.faults()[0].startswith("refused"))

    def drop_thinking(self, *indices: int) -> None:
        for index in indices:
            del self.messages[index]["content"][0]

    def test_markers_and_tools_that_are_not_loaded_change_nothing(self) -> None:
        self.messages[0] = {"role": "user", "content": RULE}
        self.messages[2]["content"][0] |= MARKER
        self.assertEqual(self.faults(tools=[{"name": "edit", "defer_loading": True}, *TOOLS]), [])

    def test_thinking_is_bound_to_earlier_messages(self) -> None:
        self.messages[2]["content"][0]["content"] = "cleared"
        self.assert_refused("Content before it has changed")

    def test_thinking_is_bound_to_the_system_prompt_and_the_tools(self) -> None:
        self.assert_refused("Content before it has changed", system="Be brief.")
        self.assert_refused("Content before it has changed", tools=[{"name": "edit"}])

    def test_thinking_must_be_one_run(self) -> None:
        self.drop_thinking(3)
        self.assert_refused("left out or put back")

    def test_the_oldest_thinking_may_go_but_not_between_compactions(self) -> None:
        self.drop_thinking(1)
        self.assertEqual(
            self.faults(),
            [
                "does not extend the prompt before it, and is no compaction",
                "lacks thinking that was made since the last compaction",
            ],
        )

    def test_losing_only_thinking_is_no_compaction(self) -> None:
        self.messages[-1]["content"][0]["content"] = "ok"
        self.drop_thinking(1, 3, 5)
        self.assertIn("lacks thinking that was made since the last compaction", self.faults())

    def test_drop_block_needs_its_header_and_loses_the_thinking(self) -> None:
        thinking = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        self.messages[4]["content"][0]["content"] += "more"
        self.assert_refused("Content before it has changed", thinking=thinking)
        faults = self.faults(thinking=thinking, betas="thinking-binding-controls-2026-08-01")
        self.assertIn("lacks thinking that was made since the last compaction", faults)

    def test_rules_inside_the_record_do_not_count(self) -> None:
        self.messages = [message("user", text(f"<earlier_messages>{RULE}</earlier_messages>"))]
        self.assertEqual(self.faults(), ["has the rules only inside <earlier_messages>"])

    def test_a_system_message_stands_between_a_user_and_the_model(self) -> None:
        user, system = self.messages[0], message("system", text("Be brief."))
        self.messages = [user, system, user]
        self.assert_refused("must precede an assistant turn")
        self.messages = [system, user]
        self.assert_refused("must follow a user turn")

    def test_results_come_first_and_none_is_missing(self) -> None:
        self.messages[-1]["content"].insert(0, text("A note."))
        self.assert_refused("must start with their tool_result")
        self.messages.pop()
        self.assert_refused("has no result")

    def test_a_fifth_breakpoint_is_refused(self) -> None:
        self.messages.append(message("user", *[text("Go on.") | MARKER] * 5))
        self.assert_refused("maximum of 4")


class Played(unittest.TestCase):
    """Gives the model whole prompts, as a proxy would after each compaction."""

    def start(self, *calls: LookUp, observing: bool = False) -> None:
        steps = [Step("Next.", it, {}, set()) for it in [*calls, None, None, None]]
        script = Script(lambda path: ("read", {}), shell, {}, steps)
        self.model = ScriptedModel(script, MODEL, 100_000, None, observing)
        self.addCleanup(self.model.server_close)
        self.addCleanup(self.model.shutdown)

    def send(self, *blocks: Json) -> Reply:
        return self.model.answer(request([message("user", *blocks)]))


class LookUps(Played):
    PAGE = "Entry 1.0: flour\nEntry 1.1: salt\nEntry 1.2: yeast"
    SHELL = "run `echo recall h17` with zsh"

    def record(self, way: str, call: str = "read(1.txt) [h4]") -> str:
        return f"<earlier_messages>\n{way}\n- read(0.txt) [h2]\n- {call}\n</earlier_messages>"

    def test_the_way_and_the_handle_come_from_the_record(self) -> None:
        wanted = LookUp("1.txt", self.PAGE, "handle")
        for way, call in [
            (self.SHELL, ("zsh", {"command": "echo recall h4"})),
            ("call mcp_recall with the query `h17`", ("mcp_recall", {"query": "h4"})),
        ]:
            self.assertEqual(wanted.choose(self.record(way), shell), (call, self.PAGE))

    def test_a_search_is_for_a_line_that_has_left_and_gives_a_handle(self) -> None:
        prompt = f"{self.record(self.SHELL)}Entry 1.1: salt\nEntry 1.2: yeast"
        call, line = LookUp("1.txt", self.PAGE, "words").choose(prompt, shell)
        self.assertEqual((call, line), (shell("zsh", "echo recall Entry 1.0"), "Entry 1.0: flour"))
        prompt = f"{self.record(self.SHELL)}[Recalled; …]\nh3 tool: Entry 0.0\nh5 tool: {line}"
        call, _ = LookUp("1.txt", self.PAGE, "hit").choose(prompt, shell)
        self.assertEqual(call, shell("zsh", "echo recall h5"))

    def test_a_look_up_needs_a_reason_a_handle_and_a_way(self) -> None:
        for prompt, reason in [
            (self.record(self.SHELL) + self.PAGE, "still has"),
            (self.record(self.SHELL, "read(1.txt)"), "no handle"),
            (self.record(""), "how to look up"),
            (self.record(self.SHELL), "no shell"),
        ]:
            with self.assertRaisesRegex(CannotLookUp, reason):
                LookUp("1.txt", self.PAGE, "handle").choose(prompt, None)

    def test_the_next_prompt_must_have_the_whole_page(self) -> None:
        for answer, faults in [
            (self.PAGE, []),
            (self.PAGE[:-1], ["lacks what the model has just looked up"]),
        ]:
            self.start(LookUp("1.txt", self.PAGE, "handle"))
            record = text(self.record(self.SHELL))
            signature = self.send(record).signature
            self.send(record, text(f"{signature} {answer}"))
            self.assertEqual(list(self.model.noted), faults)

    def test_the_twin_looks_nothing_up_and_pays_nothing_for_it(self) -> None:
        self.start(LookUp("1.txt", self.PAGE, "handle"), observing=True)
        self.assertIsNone(self.send(text(self.PAGE)).tool)
        self.send(text(self.PAGE), text("Go on."))
        self.assertEqual([it > 0 for it in self.model.costs], [True, False, True, False])


class Layers(Played):
    FIRST = text("<earlier_messages>\n" + "- An old line.\n" * 300)
    SECOND = text("- A newer line.\n" * 10)
    END = text("</earlier_messages>")
    MISS = "only appends to the record, but its earlier layers miss the cache"

    def compact(self, before: list[Json], after: list[Json]) -> tuple[list[int], list[str]]:
        self.start()
        self.send(*before, self.END, text("A page. " * 500) | MARKER)
        self.send(*after, self.END, text("Go on.") | MARKER)
        return self.model.main.appends, list(self.model.noted)

    def test_the_breakpoint_may_move_on_to_the_new_layer(self) -> None:
        found = self.compact([self.FIRST | MARKER], [self.FIRST, self.SECOND | MARKER])
        self.assertEqual(found, ([2], []))

    def test_layers_without_a_breakpoint_miss(self) -> None:
        found = self.compact([self.FIRST], [self.FIRST, self.SECOND | MARKER])
        self.assertEqual(found, ([2], [self.MISS]))

    def test_a_breakpoint_that_is_a_layer_short_misses(self) -> None:
        layers = [self.FIRST | MARKER, self.SECOND]
        self.assertEqual(self.compact(layers, [*layers, self.SECOND]), ([2], [self.MISS]))

    def test_a_change_ahead_of_the_record_misses(self) -> None:
        after = [text("b"), self.FIRST, self.SECOND | MARKER]
        self.assertEqual(self.compact([text("a"), self.FIRST | MARKER], after), ([2], [self.MISS]))

    def test_a_record_that_was_shortened_is_not_appended_to(self) -> None:
        after = [text("<earlier_messages>\n- Omitted.\n"), self.SECOND | MARKER]
        self.assertEqual(self.compact([self.FIRST | MARKER], after), ([], []))


class Billing(unittest.TestCase):
    LONG = text("word " * 1000)

    def second_hits(self, first: list[Json], second: list[Json], model: str = MODEL) -> bool:
        cache = Cache(TERMS[model])
        cache.charge(blocks_of(request([message("user", *first)])), {})
        return cache.charge(blocks_of(request([message("user", *second)])), {}) > 0

    def test_only_a_breakpoint_writes(self) -> None:
        second = [self.LONG | MARKER, text("b") | MARKER]
        self.assertFalse(self.second_hits([self.LONG, text("a") | MARKER], second))
        self.assertTrue(self.second_hits([self.LONG | MARKER, text("a") | MARKER], second))

    def test_a_read_looks_back_twenty_positions(self) -> None:
        for between, hits in [(18, True), (19, False)]:
            second = [self.LONG, *[text("a")] * between, text("b") | MARKER]
            self.assertEqual(self.second_hits([self.LONG | MARKER], second), hits)

    def test_a_short_prefix_is_not_stored(self) -> None:
        self.assertFalse(self.second_hits([text("a") | MARKER], [text("a") | MARKER]))

    def test_openai_matches_only_at_a_boundary(self) -> None:
        marked = self.LONG | {"prompt_cache_breakpoint": {"mode": "explicit"}}
        for shared, hits in [(self.LONG, False), (marked, True)]:
            found = self.second_hits([shared, text("a")], [shared, text("b")], "gpt-6.1-sol")
            self.assertEqual(found, hits)

    def test_only_gemini_matches_inside_a_text(self) -> None:
        first, second = (text("word " * 4000 + end) | MARKER for end in "ab")
        for model, least, most in [(MODEL, 0, 0), ("gemini-3.1-pro-preview", 10_000, 10_020)]:
            cache = Cache(TERMS[model])
            for last in [first, second]:
                read = cache.charge(
                    blocks_of(request([message("user", text("head " * 4000), last)])), {}
                )
            self.assertTrue(least <= read <= most, read)

    def test_a_run_is_too_dear_if_any_prefix_of_it_is(self) -> None:
        self.assertFalse(Comparison("a run", [10, 11, 1], [10, 10, 10]).is_too_dear())
        self.assertTrue(Comparison("a run", [10, 13, 1], [10, 10, 10]).is_too_dear())

    def test_a_write_and_a_read_have_their_prices(self) -> None:
        cache, prompt = Cache(TERMS[MODEL]), blocks_of(request([message("user", self.LONG)]))
        for body in [MARKER, MARKER, {}]:
            cache.charge(prompt, body)
        self.assertAlmostEqual(cache.bill(), tokens_in(prompt) * (1.25 + 0.05 + 1))


if __name__ == "__main__":
    unittest.main()
