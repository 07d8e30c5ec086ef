"""Reads the recipes in the guide to coding agents, so that what is tested is what it says."""

import re
from dataclasses import dataclass
from pathlib import Path

GUIDE = Path(__file__).parents[4] / "docs/guides/coding-agent.md"

# What `history-cli run` sets for each provider. For a scripted one it has to be told.
VARIABLES_BY_HOST = {
    "api.openai.com": ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    "api.anthropic.com": ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
    "generativelanguage.googleapis.com": ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
}


@dataclass
class Recipe:
    # The lines of the section's `sh` blocks.
    commands: list[str]
    # Its other blocks, by their path in the home folder.
    files: dict[str, str]


def recipe(heading: str) -> Recipe:
    """A block that is not `sh` is a file. Its path is the last `~/PATH` in the text before it."""
    section = GUIDE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = Recipe([], {})
    for before, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", section, re.DOTALL):
        if language == "sh":
            found.commands += block.splitlines()
        else:
            found.files[re.findall(r"`~/(.*?)`", before)[-1]] = block
    return found
