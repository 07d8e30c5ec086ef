"""How to run each agent with no terminal and no telemetry, and what its tools are called.

Nothing here points an agent at the proxy. That comes from the guide alone. Each agent keeps its
default permissions for the shell.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from look_ups import Call
from screenplay import BRIEF, Script, begin

# In place of the guide's `--room`, so that a short run has several compactions.
ROOM = 16_000


@dataclass
class Limit:
    """What stands in the guide's command in place of its `--room`."""

    tokens: int
    # Whether it is a `--max`, which holds whatever that costs.
    is_hard: bool = False

    def __str__(self) -> str:
        return f"--{'max' if self.is_hard else 'room'} {self.tokens}"


@dataclass
class Harness:
    # Of the agent's section in the guide.
    heading: str
    model: str
    # The most tokens that the model takes in a prompt.
    context: int
    script: Script
    # These follow the guide's command. Then comes `resume` after the first time, and the request.
    arguments: list[str]
    resume: list[str]
    env: dict[str, str]
    # Files for the home folder.
    settings: dict[str, str] = field(default_factory=dict)
    # Whether one process takes several requests, as lines of JSON on its standard input.
    reads_json_lines: bool = False
    limit: Limit = field(default_factory=lambda: Limit(ROOM))


def claude(project: Path, model: str) -> Harness:
    def shell(tool: str, command: str) -> Call:
        return tool, {"command": command}

    script = begin(lambda path: shell("Bash", f"cat {path}"), shell, "CLAUDE.md", ".claude/skills")
    script.enter_folder(("Read", {"file_path": str(project / "vault/note.txt")}))
    script.load_skill(("Skill", {"skill": "audit"}))
    script.load_tool(("ToolSearch", {"query": "select:NotebookEdit"}), "NotebookEdit")
    task = {"description": "Find the oldest page", "prompt": BRIEF, "run_in_background": False}
    script.delegate(("Agent", task | {"subagent_type": "general-purpose"}), ROOM)

    arguments = ["--print", "--verbose", "--model", model, "--permission-mode", "default"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    env = {
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": str(project.parent / "tmp"),
        **{f"DISABLE_{it}": "1" for it in ["AUTOUPDATER", "TELEMETRY", "ERROR_REPORTING"]},
    }
    return Harness(
        "Claude Code",
        model,
        200_000,
        script.finish([26, 11, 13]),
        arguments,
        ["--continue"],
        env,
        reads_json_lines=True,
    )


def claude_under_max(project: Path) -> Harness:
    limit = Limit(64_000, is_hard=True)
    # The provider refuses a prompt that is well over the limit. It counts in another way than the
    # proxy does, so there is a margin.
    return replace(claude(project, "claude-opus-5-5"), limit=limit, context=limit.tokens * 5 // 4)


def codex(project: Path) -> Harness:
    def shell(tool: str, command: str) -> Call:
        # A long wait, so that a busy machine does not get half a result.
        arguments = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000})
        # This model calls the shell from JavaScript, which it gives to the tool `exec`.
        return "exec", f"text((await tools.{tool}({arguments})).output)"

    def read(path: str) -> Call:
        return shell("exec_command", f"cat {path}")

    script = begin(read, shell, "AGENTS.md", ".agents/skills")
    script.load_skill(None)
    # It sets no cache breakpoint, so a compaction writes its whole prompt again and pays late.
    script.finish([40, 14, 14])

    # Each of these would reach out to its maker by default.
    features = ["apps", "plugins", "remote_plugin", "daemon_auto_start", "daemon_updates"]
    settings = [
        "analytics.enabled=false",
        "feedback.enabled=false",
        "check_for_update_on_startup=false",
        'otel.metrics_exporter="none"',
        'web_search="disabled"',
        *(f"features.{name}=false" for name in features),
        # So that it asks the proxy for a WebSocket, and has to fall back to HTTP.
        "model_providers.history.supports_websockets=true",
    ]
    model = "gpt-6.1-sol"
    arguments = ["exec", "--skip-git-repo-check", "--model", model]
    arguments += [f"--config={it}" for it in settings]
    env = {"OPENAI_API_KEY": "made-up"}
    return Harness("Codex", model, 272_000, script, arguments, ["resume", "--last"], env)


def gemini(project: Path) -> Harness:
    def read(path: str) -> Call:
        return "read_file", {"file_path": path}

    # Without a terminal it has no shell, so it looks up through the guide's MCP server.
    script = begin(read, None, "GEMINI.md", ".gemini/skills")
    # Once its history has 256 KiB it cuts old results itself, which the provider could not tell
    # from a compaction. So this run is smaller than that, and has a smaller room to match.
    script.lines_a_page = 42
    script.enter_folder(read("vault/note.txt"))
    script.load_skill(("activate_skill", {"name": "audit"}))

    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "telemetry": {"enabled": False},
        # Without a terminal it would load no skill. This grants nothing that a look-up uses.
        "tools": {"allowed": ["activate_skill"]},
    }
    model = "gemini-3.1-pro-preview"
    return Harness(
        "Gemini CLI",
        model,
        1_000_000,
        # On resuming, it puts a placeholder in place of each thought signature.
        script.finish([22, 12, 12], resuming_rewrites=True),
        ["--model", model],
        ["--resume", "latest"],
        {"GEMINI_API_KEY": "made-up", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        # The project's settings, since the user's come from the guide.
        {f"{project.name}/.gemini/settings.json": json.dumps(settings)},
        limit=Limit(10_000),
    )


def opencode(project: Path) -> Harness:
    def shell(tool: str, command: str) -> Call:
        return tool, {"command": command, "description": "Read a page"}

    def read(path: str) -> Call:
        return shell("bash", f"cat {path}")

    script = begin(read, shell, "AGENTS.md", ".opencode/skills")
    script.enter_folder(("read", {"filePath": str(project / "vault/note.txt")}))
    script.load_skill(("skill", {"name": "audit"}))
    script.finish([21, 11, 12])

    downloads = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    env = {f"OPENCODE_DISABLE_{it}": "1" for it in downloads}
    # It would install a package for plugins at each start.
    env |= {"npm_config_offline": "true", "ANTHROPIC_API_KEY": "made-up"}
    model = "claude-opus-5-5"
    arguments = ["run", "--model", f"anthropic/{model}"]
    return Harness("opencode", model, 200_000, script, arguments, ["--continue"], env)


# Each is given the project's folder.
HARNESSES: dict[str, Callable[[Path], Harness]] = {
    # This model binds its thinking, and Claude Code sends it reminders as system messages.
    "claude": lambda project: claude(project, "claude-opus-5-5"),
    # To this one it sends them in the user's messages, and inside results.
    "claude-older": lambda project: claude(project, "claude-sonnet-4-5"),
    "claude-max": claude_under_max,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
}
