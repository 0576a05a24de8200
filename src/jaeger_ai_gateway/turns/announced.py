"""Recognises, in what an agent reports over ACP, the tools of the servers that were announced to it."""

import re
from collections.abc import Collection, Mapping

from jaeger_ai_gateway.config.external import OWN_SERVER_NAME
from jaeger_ai_gateway.parsing.json import JsonObject

_OWN_PREFIX = re.compile(rf"(?:mcp_{{1,2}})?{OWN_SERVER_NAME}(?:__|_|: |/|\.)")


class AnnouncedTools:
    def __init__(self, tools_by_server: Mapping[str, Collection[str]]) -> None:
        self._tools_by_server = tools_by_server

    def permits(self, call: JsonObject) -> bool:
        """Only on fields that the agent's program fills in: a title or an input can hold text that the model chose."""
        server, tool = _structured_identity(call)
        return any(tool in (name, _as_agents_spell(name)) for name in self._tools_by_server.get(server, ()))

    def own_tool(self, call: JsonObject) -> str | None:
        """The gateway's tool that this reports, if any. Titles count here, as it only avoids showing a call twice."""
        server, tool = _structured_identity(call)
        spellings = [tool] if server == OWN_SERVER_NAME else []
        if not server:
            for field, end in (("name", "("), ("title", "("), ("toolCallId", "__")):
                text = str(call.get(field) or "")
                prefix = _OWN_PREFIX.match(text)
                spellings.append(text[prefix.end() if prefix else 0 :].partition(end)[0].strip())
        own = self._tools_by_server.get(OWN_SERVER_NAME) or ()
        return next((name for each in spellings for name in own if each in (name, _as_agents_spell(name))), None)


def _structured_identity(call: JsonObject) -> tuple[str, str]:
    match call:
        case {"_meta": {"gemini-cli": {"mcp": {"server_name": str(server), "tool_name": str(tool)}}}}:
            return server, tool
        case {"_meta": {"is_mcp_tool_call": True}, "rawInput": {"server": str(server), "tool": str(tool)}}:  # Codex
            return server, tool
        case {"name": str(name), "_meta": {"claudeCode": {"mcpServer": {"name": str(server)}}}}:
            return (server, name.removeprefix(f"mcp__{server}__")) if name.startswith(f"mcp__{server}__") else ("", "")
        case {"name": str(name)} if name.startswith("mcp__"):
            server, _, tool = name.removeprefix("mcp__").partition("__")
            return server, tool
    return "", ""


def _as_agents_spell(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
