"""How to start the agents that are known by name, so that they have the announced MCP tools and no others."""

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

    def launch(self, settings_folder: Path, server_names: Sequence[str]) -> Launch:
        """May write into the folder, which is not the agent's working folder."""
        if self.preset == "claude":
            # With tool search, the MCP tools would hide behind a built-in tool.
            environment = {"ENABLE_TOOL_SEARCH": "false", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            return Launch(self.command, environment, {"claudeCode": {"options": _CLAUDE_OPTIONS}}, "default")
        if self.preset == "gemini":
            (policy := settings_folder / "policy.toml").write_text(_GEMINI_POLICY)
            flags = [
                *([] if {"--acp", "--experimental-acp"} & set(self.command) else ["--acp"]),
                f"--policy={policy}",
                "--extensions=none",
                f"--allowed-mcp-server-names={','.join(server_names) or 'none'}",
            ]
            # In a folder that it does not trust, it skips MCP servers without a word.
            return Launch(
                [*self.command, *flags], {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "1"}
            )
        return Launch(self.command)


def find_program(words: Sequence[str], preset: str | None) -> Program:
    if not words:
        raise InvalidInput("--exec: needs a command, such as claude-agent-acp or gemini")
    if Path(words[0]).name == "claude":
        package = "@agentclientprotocol/claude-agent-acp"
        raise InvalidInput(f"--exec: claude does not speak ACP; install {package} and use claude-agent-acp")
    if not (executable := shutil.which(words[0])):
        raise InvalidInput(f"--exec: there is no program {quoted(words[0])}")
    # The agent runs in another folder, where `./agent.py` would mean nothing.
    arguments = [str(Path(word).absolute()) if word.startswith(("./", "../")) else word for word in words[1:]]
    return Program([str(Path(executable).absolute()), *arguments], preset or _preset_of(words))


def _preset_of(words: Sequence[str]) -> str:
    """Also behind a runner, as in `npx @google/gemini-cli@latest`."""
    if any(re.search(r"(^|/)claude-(agent|code)-acp($|[@/])", word) for word in words):
        return "claude"
    # After a flag, a bare `gemini` is that flag's value.
    programs = [Path(word).name for word in takewhile(lambda word: not word.startswith("-"), words)]
    return "gemini" if "gemini" in programs or any("@google/gemini-cli" in word for word in words) else "none"
