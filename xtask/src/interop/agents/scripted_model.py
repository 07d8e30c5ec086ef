"""A provider that plays a script to one agent, and notes what is wrong with each prompt."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import anthropic_rules
from prompt_blocks import Block, blocks_of, outside_record, tokens_in, tool_references, whole_text
from prompt_cache import TERMS, Cache
from provider import Provider, Refusal, Request, overflow, unpaired
from replies import Reply
from screenplay import Script, Step
from signatures import Signer

MIN_COMPACTIONS = 3
# A proxy that compacted more often than this would leave the cache little to do.
MIN_STEPS_A_COMPACTION = 3
# The context is this many budgets, since the proxy counts tokens in another way than we do.
CONTEXT_IN_BUDGETS = 1.25


class ScriptedModel(Provider):
    def __init__(
        self, script: Script, model: str, budget: int, dump: Path | None, observing: bool
    ) -> None:
        """If the proxy is only `observing`, the context has no limit and no compaction is due."""
        self.observing = observing
        self.steps, self.model, self.dump = script.steps, model, dump
        self.context = int(budget * CONTEXT_IN_BUDGETS)
        self.signer, self.cache = Signer(), Cache(TERMS[model])
        # Requests are numbered from 1 as they come, and so are the files of the dump.
        self.received = 0
        self.played = 0
        # Each fault, and the requests that had it.
        self.noted: dict[str, list[int]] = defaultdict(list)
        # The requests from which the provider dropped thinking, as the client had asked.
        self.dropped_thinking: list[int] = []
        # The rest is about the main conversation only.
        self.last_prompt: list[Block] = []
        self.compactions: list[int] = []
        self.signed_since_compaction: list[str] = []
        # Whether the next prompt comes from a new proxy, which cannot know what thinking is valid.
        self.proxy_is_new = False
        if dump:
            dump.mkdir(parents=True, exist_ok=True)
            for old in dump.glob("[0-9][0-9][0-9].json"):
                old.unlink()
        super().__init__()

    def answer(self, request: Request) -> Reply:
        self.received += 1
        if self.dump:
            text = json.dumps(request.body, indent=1, ensure_ascii=False)
            (self.dump / f"{self.received:03}.json").write_text(text)
        try:
            return self.play(request, self.accept(request))
        except Refusal as refusal:
            self.note(f"refused: {refusal}")
            raise

    def accept(self, request: Request) -> list[Block]:
        """Refuses what the real provider would, and returns the prompt that the model reads."""
        prompt = blocks_of(request)
        if fault := unpaired(request.messages):
            raise Refusal(fault)
        if request.path.endswith("/messages"):
            anthropic_rules.check(request, prompt)
            sent, prompt = prompt, self.signer.check(request, prompt)
            if len(prompt) < len(sent):
                self.dropped_thinking.append(self.received)
        if not self.observing and tokens_in(prompt) > self.context:
            raise Refusal(overflow(request.path, tokens_in(prompt), self.context))
        return prompt

    def play(self, request: Request, prompt: list[Block]) -> Reply:
        tokens = tokens_in(prompt)
        reply = Reply(str(self.received), "An audit", None, {}, tokens, 0, model=self.model)
        # An agent offers no tools when it asks for something on the side, such as a title.
        if not request.body.get("tools") and all(it.kind != "additional_tools" for it in prompt):
            return reply
        if self.played == len(self.steps):
            raise Refusal("the script has ended")
        step = self.steps[self.played]
        self.played += 1

        reply.text = step.text
        reply.tool, reply.arguments = step.call or (None, {})
        reply.cached = self.cache.charge(prompt, request.body)
        # Gemini signs only calls.
        if step.call or "contents" not in request.body:
            reply.signature = self.signer.sign(prompt)
        self.check_needs(step, prompt)
        if not step.in_sub_agent:
            self.check_continuity(step, prompt)
            if reply.signature:
                self.signed_since_compaction.append(reply.signature)
        return reply

    def check_needs(self, step: Step, prompt: list[Block]) -> None:
        text = whole_text(prompt)
        outside = outside_record(text)
        for name, needed in step.needs.items():
            if needed not in text:
                self.note(f"lacks {name}")
            elif needed not in outside:
                self.note(f"has {name} only inside <earlier_messages>")
        for name in step.loaded_tools - {it["tool_name"] for it in tool_references(prompt)}:
            self.note(f"lacks the reference to the tool {name}")

    def check_continuity(self, step: Step, prompt: list[Block]) -> None:
        """A prompt must be a compaction of the last, or else extend it and keep its thinking."""
        last, self.last_prompt = self.last_prompt, prompt
        if self.proxy_is_new:
            self.proxy_is_new, self.signed_since_compaction = False, []
            last, prompt = without_thinking(last), without_thinking(prompt)
        if step.history_rewritten:
            self.signed_since_compaction = []
        elif is_compaction(last, prompt):
            self.compactions.append(self.received)
            self.signed_since_compaction = []
        elif [it.canonical for it in prompt[: len(last)]] != [it.canonical for it in last]:
            self.note("does not extend the prompt before it, and is no compaction")
        text = whole_text(prompt)
        if not all(it in text for it in self.signed_since_compaction):
            self.note("lacks thinking that was made since the last compaction")

    def note(self, fault: str) -> None:
        self.noted[fault].append(self.received)

    def faults(self) -> list[str]:
        """All that went wrong, once the agent has ended."""
        faults = [f"{fault} (requests {spans(numbers)})" for fault, numbers in self.noted.items()]
        if self.played < len(self.steps):
            faults.append(f"only {self.played} of {len(self.steps)} steps were played")
        least, most = MIN_COMPACTIONS, len(self.steps) // MIN_STEPS_A_COMPACTION
        if self.observing:
            least, most = 0, 0
        if not least <= len(self.compactions) <= most:
            faults.append(f"{len(self.compactions)} compactions, not {least} to {most}")
        return faults

    def summary(self) -> str:
        cache, dropped = self.cache, spans(self.dropped_thinking)
        return (
            f"{self.received} requests to {self.model}, compacted at {self.compactions}\n"
            f"  bill: as for {cache.bill():,.0f} uncached tokens ({cache.read:,} read, "
            f"{cache.written:,} written, {cache.uncached:,} uncached)"
        ) + (f"\n  the provider dropped mismatched thinking from {dropped}" if dropped else "")


def is_compaction(last: list[Block], prompt: list[Block]) -> bool:
    """Whether `prompt` is the shorter. Thinking is not counted, so losing only that is not one."""
    return tokens_in(without_thinking(prompt)) < tokens_in(without_thinking(last))


def without_thinking(blocks: list[Block]) -> list[Block]:
    """The blocks of the same prompt once its thinking has been removed."""
    kept, starts = [], None
    for it in blocks:
        starts = starts if it.starts is None else it.starts
        if it.kind not in ("thinking", "reasoning"):
            kept.append(replace(it, starts=starts))
            starts = None
    return kept


def spans(numbers: list[int]) -> str:
    """Writes [1, 2, 3, 7] as "1-3, 7"."""
    firsts = [it for it in numbers if it - 1 not in numbers]
    lasts = [it for it in numbers if it + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
