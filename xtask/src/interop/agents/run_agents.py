"""Runs real coding agents behind the proxy, each in a network namespace with only loopback.

`cargo xtask interop agents` installs the agents, and prints its call of this script. To try another
binary, or to read the prompts, repeat that call with other arguments.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
RUNS = ["claude", "claude-older", "codex", "gemini", "opencode"]

# Only a run that hangs takes this long.
TIMEOUT_SECONDS = 900

# Each agent's program in `node_modules`. Two makers ship theirs in a package for each platform.
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "opencode": "opencode-linux-*/bin/opencode",
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the history-cli to test")
    parser.add_argument("--modules", type=Path, required=True, help="the agents' node_modules")
    parser.add_argument("--node", type=Path, required=True, help="the program of Node.js")
    parser.add_argument("--rg", type=Path, required=True, help="the program of ripgrep")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--dump", type=Path, help="a folder for what the provider receives")
    parser.add_argument(
        "--observe",
        action="store_true",
        help="have the proxy change nothing, to see the agents' own prompts and their bill",
    )
    return parser.parse_args()


def link_programs(options: argparse.Namespace, folder: Path) -> None:
    """The guide's commands find these first, so no agent that the machine has is ever run."""
    programs = {name: min(options.modules.glob(pattern)) for name, pattern in PROGRAMS.items()}
    programs |= {"history-cli": options.binary, "node": options.node, "rg": options.rg}
    folder.mkdir()
    for name, program in programs.items():
        (folder / name).symlink_to(program.resolve(strict=True))


def passes(name: str, options: argparse.Namespace, scratch: Path) -> bool:
    home, temporary, programs = scratch / "home", scratch / "tmp", scratch / "bin"
    home.mkdir()
    temporary.mkdir()
    link_programs(options, programs)
    env = {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PATH": f"{programs}:/usr/bin:/bin",
        "PYTHONPATH": str(HERE.parent / "proxy"),
        # The agents put the date in their prompts. In this time zone it is noon, so it will hold.
        "TZ": f"Etc/GMT{time.gmtime().tm_hour - 12:+}",
    }
    command = ["unshare", "--net", "--map-root-user"]
    command += [sys.executable, "-B", str(HERE / "converse.py"), name]
    if options.dump:
        command += ["--dump", str(options.dump.resolve() / name)]
    if options.observe:
        command.append("--observe")
    run = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        return run.wait(TIMEOUT_SECONDS) == 0
    except subprocess.TimeoutExpired:
        print(f"{name}: FAILED: it had not ended after {TIMEOUT_SECONDS} s", flush=True)
        return False
    finally:
        # Ends whatever the run left behind in its process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()


def main() -> None:
    options, failed = arguments(), []
    for name in options.only:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            if not passes(name, options, Path(scratch)):
                failed.append(name)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
