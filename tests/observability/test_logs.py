"""The log in a pipe and on a terminal. tests/packaging reads it back from a real journal."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.agent import scripted_agent
from tests.support.daemon import running_daemon
from tests.support.gateway import question
from tests.support.spans import otlp, span

_PROGRAM = """
import logging, warnings, structlog
from jaeger_ai_gateway.observability.logs import set_up_logs
set_up_logs(scrub=lambda text: text.replace("hunter2", "[masked]"))
log = structlog.get_logger()
"""


def _run(code, stderr=subprocess.PIPE):
    return subprocess.run([sys.executable, "-c", _PROGRAM + code], stderr=stderr, env={}, check=True).stderr


async def test_one_entry_each(jaeger):
    """A call and a turn get one entry each, with who and what, and with no prompt, argument, result or secret."""
    (trace_id,) = jaeger.send(otlp([span(1, service="private-result")]))

    async def script(session):
        await session.call("get_trace_topology", trace_id=trace_id)
        await session.call("get_services", pattern="(private-argument")
        await session.say("private-answer")

    async with (
        scripted_agent(script) as agent,
        running_daemon(
            jaeger={"url": jaeger.url},
            ai={"agent_url": agent.url, "agent_headers": {"x-key": "private-key"}},
            auth={"tokens": [{"name": "oncall", "token": "private-token", "tenants": ["*"]}]},
            multi_tenancy={"enabled": True},
        ) as daemon,
    ):
        headers = {"authorization": "Bearer private-token", "x-tenant": "acme"}
        await daemon.client.chat(question("private-question", runId="run-7"), headers)
        (turn,) = await daemon.logged("turn")
        good, bad = daemon.entries("tool call")
        output = daemon.process.output()

    who = {"caller": "oncall", "tenant": "acme", "run_id": "run-7", "level": "info"}
    assert (who | {"outcome": "ok", "tool_calls": 2}).items() <= turn.items()
    assert (who | {"tool": "get_trace_topology", "kind": "telemetry", "outcome": "ok"}).items() <= good.items()
    assert bad["outcome"] == "invalid_arguments"
    assert good["argument_bytes"] == len(f'{{"trace_id":"{trace_id}"}}')
    assert min(good["result_bytes"], good["duration_ms"], turn["stream_bytes"], turn["duration_ms"]) > 0
    (server,) = agent.sessions[0].servers
    for private in ("private-", trace_id, server["url"].split("/")[-2], server["headers"][0]["value"].split()[1]):
        assert private not in output
    assert all(json.loads(line)["time"] for line in output.splitlines())


@pytest.mark.parametrize("revision", ["2025-06-18", "2026-07-28"])
async def test_odd_calls(revision):
    """A call that reaches the router is answered and logged, whatever its name and arguments hold."""
    async with running_daemon() as daemon:
        client = daemon.client.mcp()
        client.revision = revision
        deep = json.loads("[" * 60 + "]" * 60)
        calls = [("a\x1b[2J\nb" * 500, {}), ("get_services", {"limit": 10**40}), ("get_services", {"pattern": deep})]
        for name, arguments in calls:
            assert (await client.call_tool(name, arguments))["isError"]
        entries = daemon.entries("tool call")
        assert len(entries) == len(calls)
        assert len(entries[0]["tool"]) < 200


def test_libraries_in_the_same_stream():
    """Their warnings and tracebacks are JSON lines too, with secrets masked. Their chatter is left out."""
    output = _run("""
logging.getLogger("httpx").info("GET /route-id")
logging.getLogger("httpx").warning("retrying with %s", "hunter2")
warnings.warn("old")
try:
    raise ValueError("hunter2")
except ValueError:
    logging.getLogger("mcp").exception("broke")
""")
    retry, old, broke = map(json.loads, output.splitlines())
    assert (retry["logger"], retry["level"], retry["event"]) == ("httpx", "warning", "retrying with [masked]")
    assert old["logger"] == "py.warnings"
    assert broke["exception"].endswith("ValueError: [masked]")


def test_terminal():
    """On a terminal an entry is a readable line, and the only escape sequences are its own colours."""
    reader, terminal = pty.openpty()
    _run(r'log.info("tool call", tool="a\x1b]0;x\x07"); logging.warning("b\x1b[2J\x9b")', terminal)
    os.close(terminal)
    with os.fdopen(reader, "rb", buffering=0) as screen:
        shown = screen.readline() + screen.readline()
    assert b"tool call" in shown
    assert b"\x1b[0m" in shown
    assert not any(sequence in shown for sequence in (b'{"', b"\x1b]", b"\x07", b"\x1b[2J", "\x9b".encode()))


def test_never_fails_its_caller():
    """A full disk does not raise, and a name that is not Unicode is still logged."""
    with open("/dev/full", "w") as full:  # noqa: PTH123
        _run('log.info("lost"); import os; os._exit(0)', full)
    assert "caf" in json.loads(_run(r'log.info("file passed over", file="caf\udce9")'))["file"]
