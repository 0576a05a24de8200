"""How to start the agents that are known by name, so that they have the announced MCP tools and no others."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import quoted

_CLAUDE_OPTIONS = {
    "tools": [],
    "strictMcpConfig": True,  # Leaves out the user's own MCP servers.
    "settingSources": ["user"],  # For the login. Project settings would be looked for in /tmp.
    "settings": {"disableAllHooks": True},
    "allowDangerouslySkipPermissions": False,
    "persistSession": False,
    "verbatimPrompts": True,  # Otherwise @/a/path in a prompt reads that file, with no tool.
}
_GEMINI_RECORDS = ("tmp", "history", "projects.json")
# A denied tool is not even offered to the model. These priorities beat whatever the user's settings allow.
_GEMINI_POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = "*"
mcpName = "*"
decision = "ask_user"
priority = 999
"""


class Launch(NamedTuple):
    command: list[str]
    environment: Mapping[str, str] = {}
    session_meta: JsonObject = {}  # noqa: RUF012
    mode: str = ""  # The session mode in which the agent asks before each call.


class Program(NamedTuple):
    command: list[str]
    preset: str

    def launch(self, scratch: Path, server_names: Sequence[str]) -> Launch:
        """`scratch` is the parent of the agent's working folder, and is removed after the turn."""
        if self.preset == "claude":
            return _claude(self.command, scratch)
        return _gemini(self.command, scratch, server_names) if self.preset == "gemini" else Launch(self.command)


def _claude(command: list[str], scratch: Path) -> Launch:
    environment = {
        "ENABLE_TOOL_SEARCH": "false",  # The MCP tools would hide behind a built-in tool.
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "XDG_CACHE_HOME": str(scratch),  # It keeps logs there for each working folder.
    }
    return Launch(command, environment, {"claudeCode": {"options": _CLAUDE_OPTIONS}}, "default")


def _gemini(command: list[str], scratch: Path, server_names: Sequence[str]) -> Launch:
    # It stores each conversation in its home. This home has the user's login and settings, and goes with the turn.
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    (settings := scratch / ".gemini").mkdir()
    for name, path in {path.name: path for path in (*home.glob(".env"), *home.glob(".gemini/*"))}.items():
        if not name.startswith(_GEMINI_RECORDS) and path.exists():
            (settings / name).symlink_to(path)
    # It looks for this file upwards, and must not get as far as /tmp, where anybody can write one.
    if not (settings / ".env").exists():
        (settings / ".env").touch()
    (policy := scratch / "policy.toml").write_text(_GEMINI_POLICY)
    flags = [
        *([] if {"--acp", "--experimental-acp"} & set(command) else ["--acp"]),
        f"--policy={policy}",
        "--extensions=none",
        f"--allowed-mcp-server-names={','.join(server_names) or 'none'}",
    ]
    environment = {
        "GEMINI_CLI_HOME": str(scratch),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",  # In a folder that it does not trust, it skips MCP servers silently.
        "GEMINI_CLI_NO_RELAUNCH": "1",  # One Node.js process, not two.
    }
    return Launch([*command, *flags], environment)


def find_program(words: Sequence[str], preset: str | None) -> Program:
    if not words:
        raise InvalidInput("--exec: needs a command, such as claude-agent-acp or gemini")
    if Path(words[0]).name == "claude":
        package = "@agentclientprotocol/claude-agent-acp"
        raise InvalidInput(f"--exec: claude does not speak ACP; install {package} and use claude-agent-acp")
    if not (executable := shutil.which(words[0])):
        raise InvalidInput(f"--exec: there is no program {quoted(words[0])}")
    if not (preset := preset or _preset_of(words)):
        raise InvalidInput(
            f"--exec: no preset is known for {quoted(words[0])}, so it would keep its shell and file tools, and span "
            "text can steer it. Before --exec, put --preset claude or --preset gemini if it wraps one of those, "
            "or --preset none if you have confined it yourself"
        )
    # The agent runs in another folder, where `./agent.py` would mean nothing.
    arguments = [str(Path(word).absolute()) if word.startswith(("./", "../")) else word for word in words[1:]]
    return Program([str(Path(executable).absolute()), *arguments], preset)


def _preset_of(words: Sequence[str]) -> str | None:
    """Also behind a runner, as in `npx @google/gemini-cli@latest`."""
    if any(re.search(r"(^|/)claude-(agent|code)-acp($|[@/])", word) for word in words):
        return "claude"
    # After a flag, a bare `gemini` is that flag's value.
    programs = [Path(word).name for word in takewhile(lambda word: not word.startswith("-"), words)]
    return "gemini" if "gemini" in programs or any("@google/gemini-cli" in word for word in words) else None
