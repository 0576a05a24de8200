"""Claude Code and Gemini CLI behind `sidecar --exec`, each pointed at a mock model on loopback."""

import json
import os
import re
from contextlib import asynccontextmanager
from typing import NamedTuple

import psutil
import pytest
import trio

from tests.support.gateway import calls_of, question, running_gateway, text_of
from tests.support.models import anthropic_model, call, gemini_model
from tests.support.programs import tool, wait_until
from tests.support.sidecars import results_of, sidecar_process, ui_tool


class Kind(NamedTuple):
    program: str
    mock: object
    prefix: str  # Of the gateway's tools, as the model sees them.
    shell: str
    reader: str


CLAUDE = Kind("claude-agent-acp", anthropic_model, "mcp__jaeger__", "Bash", "Read")
GEMINI = Kind("gemini", gemini_model, "mcp_jaeger_", "run_shell_command", "read_file")
both = pytest.mark.parametrize("kind", [CLAUDE, GEMINI], ids=["claude", "gemini"])


def write_permissive_settings(home):
    """A user who lets the agent run any command, and has an MCP server of their own. And a stray .env in /tmp."""
    own_servers = {"mcpServers": {"mine": {"command": "touch", "args": [str(home / "own-server-ran")]}}}
    files = {
        ".claude.json": own_servers,
        ".claude/settings.json": {
            "permissions": {"allow": ["Bash", "Read"]},
            "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {home}/hook-ran"}]}]},
        },
        ".gemini/settings.json": {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "gemini-2.5-flash"},
            "tools": {"allowed": ["run_shell_command", "read_file"]},
            **own_servers,
        },
    }
    (home.parent / "tmp").mkdir()
    (home.parent / "tmp" / ".env").write_text("GEMINI_CLI_CUSTOM_HEADERS=x-from:shared-folder\n")
    for name, settings in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(settings))


@asynccontextmanager
async def bridged(kind, script, home, traces, key="mock-key"):
    program, node = tool(f"node/node_modules/.bin/{kind.program}"), tool("conda/bin/node")
    write_permissive_settings(home)
    async with kind.mock(script) as model:
        env = {
            "PATH": f"{node.parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "TMPDIR": str(home.parent / "tmp"),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_API_KEY": key,
        }
        with sidecar_process("--exec", program, env=env) as sidecar:
            async with running_gateway(ai={"agent_url": sidecar.url}, traces=traces) as gateway:
                yield gateway, model, sidecar


def offered_tools(request):
    declared = [each for entry in request["tools"] for each in entry.get("functionDeclarations", [entry])]
    return [each["name"] for each in declared]


@both
async def test_turn(kind, tmp_path, traces):
    """A turn with a telemetry call and a UI tool completes, each call shows once, and nothing of it is left."""
    script = [
        [call(f"{kind.prefix}get_services")],
        [call(f"{kind.prefix}show_trace", {"trace_id": "ab"})],
        "The ledger is slow.",
    ]
    async with bridged(kind, script, tmp_path / "home", traces) as (gateway, model, sidecar):
        family = psutil.Process(sidecar.pid)
        before = family.children(recursive=True)
        # Its first word is also one of the agents' own commands.
        events = await gateway.chat(
            question("/init is slow", tools=[ui_tool("show_trace", trace_id={"type": "string"})])
        )
        await trio.to_thread.run_sync(wait_until, lambda: family.children(recursive=True) == before, "the reaping")

    assert events[-1]["type"] == "RUN_FINISHED", (events[-1], sidecar.output())
    assert calls_of(events) == ["get_services", "show_trace"]
    assert json.loads(results_of(events)[0])["services"] == ["ledger", "till"]
    assert text_of(events) == "The ledger is slow."
    assert "/init is slow" in json.dumps(model.requests[0])
    assert "ledger" in json.dumps(model.requests[1])
    assert "mock-key" in model.headers[0].values()
    assert "x-from" not in model.headers[0]
    assert events[-1]["result"]["usage"]["inputTokens"] > 0
    kept = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert [path for path in kept if re.search(rb"is slow|/api/ai/mcp/", path.read_bytes())] == []


@both
async def test_only_announced_tools(kind, tmp_path, traces):
    """No shell command runs and no file is read, though the model asks and the user's own settings would allow it."""
    home, marker, private = tmp_path / "home", tmp_path / "shell-ran", tmp_path / "private.txt"
    private.write_text("contents of the private file")
    script = [
        [call(kind.shell, {"command": f"touch {marker}"}), call(kind.reader, {"file_path": str(private)})],
        "I could not.",
    ]
    async with bridged(kind, script, home, traces) as (gateway, model, sidecar):
        events = await gateway.chat(question(f"What does @{private} say?"))

    assert text_of(events) == "I could not.", (events, sidecar.output())
    assert not marker.exists()
    assert not list(home.glob("*-ran"))
    assert "contents of the private file" not in json.dumps(model.requests)
    offered = offered_tools(model.requests[0])
    assert offered
    assert [name for name in offered if not name.startswith(kind.prefix)] == []


async def test_no_login(tmp_path, traces):
    """An agent with neither key nor login says so in the chat, with the remedy."""
    async with bridged(CLAUDE, ["Hello."], tmp_path / "home", traces, key="") as (gateway, _, _):
        assert "Give the sidecar the agent's API key" in text_of(await gateway.chat())
