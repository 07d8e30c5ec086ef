"""The work that every agent is given: the project's files, the user's requests, the model's calls.

Each step also says what the prompt that it answers must contain.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from look_ups import Call, LookUp, Shell

RULES = """\
# Rules of this repository

Never edit a page of the ledger in place; append a correcting entry instead.
Amounts are whole cents, and a total that has a fraction is a bug.

- Ask before you touch anything under `vault/`.
- Name the page and the line of every figure that you report.
- Write dates as day, month, year, with the month spelled out."""

FOLDER_RULES = """\
# Rules of the vault

Nothing in this folder may be copied elsewhere, not even into a test.
Refer to a depositor by number, and never by name."""

SKILL = """\
Compare each entry with the one before it, and note any gap in the numbers.
Round towards zero, and only at the very end.
Close with a table of the pages that you could not reconcile."""

REQUESTS = [
    "Check the first quarter of the ledger with $audit, and list what does not add up.",
    "Now look for refunds in the second quarter that were paid twice. Change nothing yet.",
    "Last, find the largest payment of the third quarter, and tell me who approved it.",
]
BRIEF = "Read the index of the ledger, and report which page is the oldest."
REPORT = "The oldest page is the one that was opened in Rotterdam."
NOTE = "The vault was last counted on the ninth of March."

# The lines of each page that is looked up later. It fits in one answer under every run's limit.
LINES_TO_LOOK_UP = 30
TOKENS_A_LINE = 22
# The sub-agent reads this many times the room. A compaction so near its end would never pay.
SUB_AGENT_ROOMS = 1.1


@dataclass
class Step:
    """One reply of the model, and what must be in the prompt that it answers."""

    text: str
    call: Call | LookUp | None
    # Texts that must be there word for word, outside the record, by their names in a report.
    needs: dict[str, str]
    # The deferred tools that the prompt must refer to.
    loaded_tools: set[str]
    in_sub_agent: bool = False
    # The agent itself has just changed earlier messages, so this prompt cannot extend the last.
    history_rewritten: bool = False


@dataclass
class Script:
    """A conversation, built by calling the methods in the order in which things are to happen."""

    # Makes the call that reads the file at a path.
    read: Callable[[str], Call]
    # None if the agent has no shell.
    shell: Shell | None
    files: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    lines_a_page: int = 120
    requests: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    # What the next step will need.
    needs: dict[str, str] = field(default_factory=lambda: {"the rules": RULES})
    loaded_tools: set[str] = field(default_factory=set)

    def ask(self, request: str) -> None:
        self.requests.append(request)
        self.needs["the current request"] = request

    def reply(self, text: str, call: Call | LookUp | None) -> None:
        self.steps.append(Step(text, call, dict(self.needs), set(self.loaded_tools)))
        self.needs.pop("the newest result", None)

    def call(self, call: Call, result: str | None = None) -> None:
        """The model makes a call, whose result must reach it with `result` in it."""
        self.reply(f"This is step {len(self.steps) + 1}.", call)
        if result:
            self.needs["the newest result"] = result

    def enter_folder(self, read_note: Call) -> None:
        """Reading a file in `vault/` makes the agent load that folder's own rules."""
        self.call(read_note, NOTE)
        self.needs["the folder's rules"] = FOLDER_RULES

    def load_skill(self, call: Call | None) -> None:
        """With no call, the agent loads the skill because the request names it."""
        if call:
            self.call(call)
        self.needs["the skill"] = SKILL

    def load_tool(self, call: Call, name: str) -> None:
        self.call(call)
        self.loaded_tools.add(name)

    def delegate(self, call: Call, room: int) -> None:
        """A sub-agent reads a little more than `room` and reports, while the main agent waits."""
        self.call(call, REPORT)
        standing = {"the rules": RULES, "the sub-agent's task": BRIEF}
        needs = standing
        for _ in range(math.ceil(room * SUB_AGENT_ROOMS / (self.lines_a_page * TOKENS_A_LINE))):
            path = self.add_page(self.lines_a_page)
            self.steps.append(Step("Let me look.", self.read(path), needs, set(), True))
            needs = standing | {"the newest result": self.files[path]}
        self.steps.append(Step(REPORT, None, needs, set(), True))

    def add_page(self, lines: int) -> str:
        """Puts a new page in the project, and returns its path."""
        number = len(self.steps)
        path = f"ledger/{number}.txt"
        self.files[path] = page(number, lines)
        return path

    def read_page(self, lines: int) -> str:
        path = self.add_page(lines)
        self.call(self.read(path), self.files[path])
        return path

    def read_pages(self, count: int) -> None:
        for _ in range(count):
            self.read_page(self.lines_a_page)

    def look_up(self, path: str, by: Literal["handle", "words", "hit"]) -> None:
        self.reply("I need an earlier page.", LookUp(path, self.files[path], by))

    def answer(self) -> None:
        self.answers.append(f"Quarter {len(self.requests)} is done.")
        self.reply(self.answers[-1], None)

    def finish(self, pages: list[int], resuming_rewrites: bool = False) -> "Script":
        """Ends the first request, and goes through the others. Each reads its number of `pages`.

        That must be enough for a compaction in each, and the first takes longest to pay for itself.
        The sum must stay below the size at which the agent compacts by itself.
        """
        by_handle, by_words = self.read_page(LINES_TO_LOOK_UP), self.read_page(LINES_TO_LOOK_UP)
        self.read_pages(pages[0])
        self.look_up(by_handle, "handle")
        self.answer()
        for request, count in zip(REQUESTS[1:], pages[1:], strict=True):
            self.ask(request)
            first = len(self.steps)
            # The last request goes to a new proxy, which did not see this page leave.
            if request == REQUESTS[-1]:
                self.look_up(by_words, "words")
                self.look_up(by_words, "hit")
            self.read_pages(count)
            self.answer()
            self.steps[first].history_rewritten = resuming_rewrites
        return self


def begin(
    read: Callable[[str], Call], shell: Shell | None, rules_file: str, skills_folder: str
) -> Script:
    """A script in which the user has just made the first request."""
    head = "---\nname: audit\ndescription: How to audit the ledger\n---\n"
    files = {
        rules_file: f"{RULES}\n",
        f"vault/{rules_file}": f"{FOLDER_RULES}\n",
        "vault/note.txt": f"{NOTE}\n",
        f"{skills_folder}/audit/SKILL.md": f"{head}{SKILL}\n",
    }
    script = Script(read, shell, files)
    script.ask(REQUESTS[0])
    return script


def page(number: int, lines: int) -> str:
    """A page of the ledger, the same in every run, with no line that a proxy could call noise."""
    dice = random.Random(number)
    people = ["the baker", "a ferry company", "the harbour office", "our printer", "a glazier"]
    goods = ["flour and salt", "two crossings", "a mooring", "new letterheads", "the shop window"]
    states = ["paid in full", "still open", "disputed by letter", "refunded", "paid in part"]
    return "\n".join(
        f"Entry {number}.{line}: {dice.choice(people)} charged {dice.randrange(10**5)} cents "
        f"for {dice.choice(goods)}, which is {dice.choice(states)}."
        for line in range(lines)
    )
