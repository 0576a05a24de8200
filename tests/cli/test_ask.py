import re
import signal
import subprocess
from contextlib import asynccontextmanager

import trio
from starlette.responses import Response

from tests.support.agent import scripted_agent
from tests.support.daemon import run_command, traces_of
from tests.support.gateway import COMMAND, running_gateway
from tests.support.programs import free_port
from tests.support.servers import answering, serving


@asynccontextmanager
async def _answered_by(script, folder):
    async with (
        scripted_agent(script) as agent,
        running_gateway(traces=traces_of(folder, "shop"), ai={"agent_url": agent.url}) as gateway,
    ):
        yield gateway.url, agent


async def _read_until(stream, wanted):
    seen = b""
    while wanted not in seen:
        chunk = await stream.receive_some()
        assert chunk, seen
        seen += chunk


async def test_answer_and_calls(tmp_path):
    """The answer alone is on standard output. Each call shows on standard error as it starts and as it ends."""

    async def script(session):
        await session.say("Looking.")
        await session.call("get_services", limit=1)
        await session.call("get_span_names")
        for chunk in ("It is ", "the database."):
            await session.say(chunk)

    async with _answered_by(script, tmp_path) as (url, agent):
        done = await run_command("ask", "--url", url, "why", "so slow?")
    assert "why so slow?" in agent.sessions[0].prompt[-1]
    assert (done.returncode, done.stdout) == (0, "Looking.\n\nIt is the database.\n")
    assert re.sub(r"took \S+", "took T", done.stderr).splitlines() == [
        '> get_services {"limit":1}',
        "< get_services took T",
        "> get_span_names {}",
        "< get_span_names failed: service_name: is required",
    ]


async def test_streams_and_cancels(tmp_path):
    """Words and calls show while the turn still runs, and Ctrl-C cancels the agent."""

    async def script(session):
        await session.call("get_services")
        await session.say("So far")
        await session.cancelled.wait()

    async with _answered_by(script, tmp_path) as (url, agent):
        process = await trio.lowlevel.open_process(
            [COMMAND, "ask", "--url", url, "why?"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        await _read_until(process.stderr, b"> get_services")
        await _read_until(process.stdout, b"So far")
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130
        await agent.sessions[0].cancelled.wait()


async def test_agent_text_is_inert(tmp_path):
    """No escape sequence gets through: not in the answer, split across chunks, nor in a call's name or arguments."""

    async def script(session):
        for chunk in ("a\x1b", "[2J\x9b\x07\rb"):
            await session.say(chunk)
        await session.update("tool_call", toolCallId="1", title="x\x1b[2J\ny", rawInput={"a": "\x9b"}, status="failed")

    async with _answered_by(script, tmp_path) as (url, _):
        done = await run_command("ask", "--url", url, "why?")
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert len(done.stderr.splitlines()) == 2


async def test_cut_short(tmp_path):
    """An answer that is not whole exits with 1."""

    async def script(session):
        return {"stopReason": "max_tokens"}

    async with _answered_by(script, tmp_path) as (url, _):
        done = await run_command("ask", "--url", url, "why?")
    assert done.returncode == 1
    assert "max_tokens" in done.stderr


async def test_agent_down():
    """It exits with 1, and says how to start one."""
    async with running_gateway(ai={"agent_url": f"ws://127.0.0.1:{free_port()}"}) as gateway:
        done = await run_command("ask", "--url", gateway.url, "why?")
    assert done.returncode == 1
    assert "jaeger-ai-gateway sidecar" in done.stderr


async def test_stream_cut():
    """A stream that ends without its final event is not taken for an answer."""

    async def respond(request):
        await request.body()
        return Response('data: {"type":"TEXT_MESSAGE_CONTENT","delta":"Half"}\n\n', media_type="text/event-stream")

    async with serving(answering(respond)) as url:
        done = await run_command("ask", "--url", url, "why?")
    assert (done.returncode, done.stdout) == (69, "Half\n")
