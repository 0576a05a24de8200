"""`sidecar --exec` with a stand-in for the agent, and for its faults."""

import json
import sys
from pathlib import Path

import psutil
import pytest
import trio

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sidecar.bridge import relay
from jaeger_ai_gateway.sidecar.bridge.presets import find_program
from jaeger_ai_gateway.turns.agent import probe_agent
from tests.support import stdio_agent
from tests.support.gateway import config_of, question, running_gateway, text_of
from tests.support.programs import wait_until
from tests.support.sidecars import acp_client, gateway_with, serving_agent, sidecar_process


@pytest.fixture
def starts(tmp_path):
    return tmp_path / "starts"


@pytest.fixture
def command(starts):
    return [sys.executable, stdio_agent.__file__, str(starts)]


@pytest.fixture
async def bridge(command):
    return await relay.open_bridge(find_program(command, "none"), max_processes=1)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def all_gone(*pids):
    await trio.to_thread.run_sync(wait_until, lambda: all(is_gone(int(pid)) for pid in pids), "processes to end")


async def first_text(stream):
    while (event := await anext(stream))["type"] != "TEXT_MESSAGE_CONTENT":
        pass
    return event["delta"]


async def test_process_for_each_turn(bridge, traces):
    """Each turn has its own process in an empty folder, and both are gone before the next gets their place."""
    long = "é" * 200_000
    async with gateway_with(bridge, traces=traces) as gateway:
        first, second = [json.loads(text_of(await gateway.chat(question(text)))) for text in (long, "again")]
        assert is_gone(first["pid"])
        assert not await trio.Path(first["cwd"]).exists()

    assert first["order"] == long
    assert first["pid"] != second["pid"]
    assert first["files"] == []
    assert first["opened"]["cwd"] == first["cwd"] != second["cwd"]
    assert [server["name"] for server in first["opened"]["mcpServers"]] == ["jaeger"]


async def test_probe_starts_nothing(bridge, starts):
    """Health probes get the agent's own name from the one run at start."""
    async with serving_agent(bridge) as url:
        assert [await probe_agent(config_of(ai={"agent_url": url}).ai) for _ in range(3)] == ["stand-in"] * 3
    assert len(starts.read_text().split()) == 1


async def test_reaps_group(bridge, starts, traces):
    """When the browser leaves, the agent and its children end, even if they ignore cancellation and SIGTERM."""
    async with gateway_with(bridge, traces=traces) as gateway:
        async with gateway.turn(question("linger")) as stream:
            grandchild = await first_text(stream)
        await all_gone(grandchild, *starts.read_text().split())


async def test_reaps_on_stop(command, starts, traces):
    """Stopping the sidecar in the middle of a turn leaves no process."""
    with sidecar_process("--preset", "none", "--exec", *command) as sidecar:
        async with running_gateway(ai={"agent_url": sidecar.url}, traces=traces) as gateway:
            async with gateway.turn(question("linger")) as stream:
                grandchild = await first_text(stream)
                sidecar.terminate()
                assert [event async for event in stream][-1]["code"] == "agent_lost"
            assert await trio.to_thread.run_sync(sidecar.wait) == 0
        assert "keeps its own shell" in sidecar.output()
    await all_gone(grandchild, *starts.read_text().split())


async def test_agent_dies(bridge, traces, logs, monkeypatch):
    """The chat says that it died, though its child holds the pipe. The log has its last words, without secrets."""
    monkeypatch.setenv("AGENT_KEY", "key-0123456789abcdef")
    async with gateway_with(bridge, traces=traces) as gateway:
        assert "exited with status 3" in text_of(await gateway.chat(question("die")))
    (words,) = (entry["stderr"] for entry in logs if entry["event"] == "the agent failed")
    assert words.startswith("fatal: ")
    assert "0123456789abcdef" not in words
    assert "/api/ai/mcp/" not in words


async def test_agent_error(bridge, traces):
    """The agent's own explanation reaches the chat."""
    async with gateway_with(bridge, traces=traces) as gateway:
        assert "no login" in text_of(await gateway.chat(question("fail")))


async def test_busy(bridge, traces, monkeypatch):
    """Past --max-processes, a turn is refused with that flag's name."""
    async with gateway_with(bridge, traces=traces) as gateway, gateway.turn(question("linger")) as stream:
        await first_text(stream)
        monkeypatch.setattr(relay, "QUEUE_SECONDS", 0.01)
        assert "--max-processes" in text_of(await gateway.chat())


async def test_client_chooses_nothing(bridge):
    """A client's folder, commands and agent options do not reach the agent. Its trace context does."""
    meta = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "claudeCode": {"options": {"tools": ["Bash"]}}}
    async with serving_agent(bridge) as url, acp_client(url) as client:
        await client.open_session([{"name": "x", "command": "true", "args": [], "env": []}], _meta=meta)
        await client.prompt("report")
    seen = json.loads(client.updates[0]["content"]["text"])
    assert seen["opened"] == {"cwd": seen["cwd"], "mcpServers": [], "_meta": {"traceparent": meta["traceparent"]}}


@pytest.mark.parametrize("original", [None, "/opt/lib"])
async def test_single_executable(bridge, traces, monkeypatch, original):
    """The agent gets the library path that the launcher found, not the one that it made."""
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/tmp/_MEI123")
    monkeypatch.setenv("LD_LIBRARY_PATH_ORIG", original or "")
    monkeypatch.setenv("_PYI_ARCHIVE_FILE", "gateway")
    async with gateway_with(bridge, traces=traces) as gateway:
        env = json.loads(text_of(await gateway.chat()))["env"]
    assert env.get("LD_LIBRARY_PATH") == original
    assert "_PYI_ARCHIVE_FILE" not in env


async def test_not_an_agent():
    """A program that speaks no ACP is refused at start."""
    with pytest.raises(InvalidInput, match="exited with status 1"):
        await relay.open_bridge(find_program(["false"], "none"))


@pytest.mark.parametrize(
    ("words", "preset"),
    [
        ("env /usr/bin/claude-agent-acp", "claude"),
        ("env -y @agentclientprotocol/claude-agent-acp@latest", "claude"),
        ("env -y @google/gemini-cli", "gemini"),
        ("env HOME=/srv gemini --acp", "gemini"),
    ],
)
def test_preset(words, preset):
    """The preset is found behind a runner too."""
    assert find_program(words.split(), None).preset == preset


@pytest.mark.parametrize("words", ["env acp", "env acp --model google/gemini-mock", "env acp --provider gemini"])
def test_unknown_agent(words):
    """An agent that would keep its shell runs only if the operator says so. Its flags do not make it a known one."""
    with pytest.raises(InvalidInput, match="--preset none"):
        find_program(words.split(), None)
    assert find_program(words.split(), "none").preset == "none"


@pytest.mark.parametrize(
    ("fields", "answer"),
    [({"name": "mcp__jaeger__get_services"}, "allow_once"), ({"title": "jaeger: get_services"}, "reject_once")],
)
async def test_unknown_agent_asks(bridge, traces, fields, answer):
    """As the manual says, it is granted a tool that it names in a structured field, and not one that it only titles."""
    async with gateway_with(bridge, traces=traces) as gateway:
        assert text_of(await gateway.chat(question(f"ask {json.dumps(fields)}"))) == answer


def test_relative_path():
    """A relative path still names the same file in the agent's own folder."""
    assert find_program(["env", "./agent.py"], "none").command[1] == str(Path.cwd() / "agent.py")
