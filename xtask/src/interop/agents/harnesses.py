"""How to run each agent with no terminal and no telemetry, and what its tools are called.

Nothing here points an agent at the proxy. That comes from the guide alone.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from screenplay import BRIEF, Call, Script, begin


@dataclass
class Harness:
    # Of the agent's section in the guide.
    heading: str
    model: str
    script: Script
    # These follow the guide's command. Then comes `resume` after the first time, and the request.
    arguments: list[str]
    resume: list[str]
    env: dict[str, str]
    # Files for the home folder.
    settings: dict[str, str] = field(default_factory=dict)
    # Whether one process takes several requests, as lines of JSON on its standard input.
    reads_json_lines: bool = False
    # Tokens, in place of the guide's `--max`.
    budget: int | None = None


def claude(project: Path, model: str) -> Harness:
    script = begin(lambda command: ("Bash", {"command": command}), "CLAUDE.md", ".claude/skills")
    script.enter_folder(("Read", {"file_path": str(project / "vault/note.txt")}))
    script.load_skill(("Skill", {"skill": "audit"}))
    script.load_tool(("ToolSearch", {"query": "select:NotebookEdit"}), "NotebookEdit")
    task = {"description": "Find the oldest page", "prompt": BRIEF, "run_in_background": False}
    script.delegate(("Agent", task | {"subagent_type": "general-purpose"}))

    arguments = ["--print", "--verbose", "--model", model, "--permission-mode", "default"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    arguments += ["--allowedTools", "Bash,Read,Skill,Agent"]
    env = {
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": str(project.parent / "tmp"),
        **{f"DISABLE_{it}": "1" for it in ["AUTOUPDATER", "TELEMETRY", "ERROR_REPORTING"]},
    }
    return Harness(
        "Claude Code",
        model,
        script.finish(),
        arguments,
        ["--continue"],
        env,
        reads_json_lines=True,
    )


def codex(project: Path) -> Harness:
    def shell(command: str) -> Call:
        # A long wait, so that a busy machine does not get half a result.
        arguments = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000})
        # This model calls the shell from JavaScript, which it gives to the tool `exec`.
        return "exec", f"text((await tools.exec_command({arguments})).output)"

    script = begin(shell, "AGENTS.md", ".agents/skills")
    script.load_skill(None)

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
    # The scripted model runs nothing but `cat`, and a container has no sandbox to offer.
    arguments += ["--sandbox", "danger-full-access", *(f"--config={it}" for it in settings)]
    env = {"OPENAI_API_KEY": "made-up"}
    return Harness("Codex", model, script.finish(), arguments, ["resume", "--last"], env)


def gemini(project: Path) -> Harness:
    def shell(command: str) -> Call:
        return "run_shell_command", {"command": command}

    script = begin(shell, "GEMINI.md", ".gemini/skills")
    # Once its history has 256 KiB it cuts old results itself, which the provider could not tell
    # from a compaction. So this run is smaller than that, and has a smaller budget to match.
    script.lines_a_page = 42
    script.enter_folder(("read_file", {"file_path": "vault/note.txt"}))
    script.load_skill(("activate_skill", {"name": "audit"}))

    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "telemetry": {"enabled": False},
    }
    model = "gemini-3.1-pro-preview"
    return Harness(
        "Gemini CLI",
        model,
        # On resuming, it puts a placeholder in place of each thought signature.
        script.finish(resuming_rewrites=True),
        ["--model", model, "--yolo"],
        ["--resume", "latest"],
        {"GEMINI_API_KEY": "made-up", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        # The project's settings, since the user's come from the guide.
        {f"{project.name}/.gemini/settings.json": json.dumps(settings)},
        budget=28_000,
    )


def opencode(project: Path) -> Harness:
    def shell(command: str) -> Call:
        return "bash", {"command": command, "description": "Read a page"}

    script = begin(shell, "AGENTS.md", ".opencode/skills")
    script.enter_folder(("read", {"filePath": str(project / "vault/note.txt")}))
    script.load_skill(("skill", {"name": "audit"}))

    downloads = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    env = {f"OPENCODE_DISABLE_{it}": "1" for it in downloads}
    # It would install a package for plugins at each start.
    env |= {"npm_config_offline": "true", "ANTHROPIC_API_KEY": "made-up"}
    model = "claude-opus-5-5"
    arguments = ["run", "--model", f"anthropic/{model}"]
    return Harness("opencode", model, script.finish(), arguments, ["--continue"], env)


# Each is given the project's folder.
HARNESSES: dict[str, Callable[[Path], Harness]] = {
    # This model binds its thinking, and Claude Code sends it reminders as system messages.
    "claude": lambda project: claude(project, "claude-opus-5-5"),
    # To this one it sends them in the user's messages, and inside results.
    "claude-older": lambda project: claude(project, "claude-sonnet-4-5"),
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
}
