"""SIGTERM and SIGINT, against the real process."""

import json
import os
import signal
import socket

import trio

from jaeger_ai_gateway.wire.mcp_client import result_text
from tests.support.agent import scripted_agent
from tests.support.daemon import eventually, running_daemon, stored_spans, traces_of
from tests.support.gateway import question, text_of
from tests.support.programs import free_port


async def _begin_and_hang(session):
    await session.say("Looking.")
    await session.cancelled.wait()
    return {"stopReason": "cancelled"}


async def _until_text(events):
    while (await anext(events))["type"] != "TEXT_MESSAGE_CONTENT":
        pass


async def test_running_turn_finishes(tmp_path):
    """Readiness is withdrawn and new turns are refused, while a running turn still makes its calls."""
    stopping = trio.Event()

    async def script(session):
        await session.say("Looking.")
        await stopping.wait()
        await session.say(result_text(await session.call("get_services")))

    async with (
        scripted_agent(script) as agent,
        running_daemon(traces=traces_of(tmp_path, "shop"), ai={"agent_url": agent.url}, shutdown_grace="5m") as daemon,
    ):
        async with daemon.client.turn() as events:
            await _until_text(events)
            daemon.process.terminate()
            await eventually(lambda: daemon.manager.values("STOPPING"), "STOPPING=1")
            readiness = await daemon.client.http.get(f"{daemon.url}/readyz")
            assert (readiness.status_code, readiness.json()["status"]) == (503, "stopping")
            refused = await daemon.client.http.post(f"{daemon.url}/api/ai/chat", json=question())
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            daemon.process.send_signal(signal.SIGHUP)
            stopping.set()
            rest = [event async for event in events]
        assert "shop" in text_of(rest)
        assert rest[-1]["type"] == "RUN_FINISHED"
        assert await daemon.exit_code() == 0
        assert daemon.entries("stopped")
        assert daemon.manager.values("READY") == ["1"]
        # The grace is longer than the unit's TimeoutStopSec, so the manager is asked to wait.
        assert int(daemon.manager.values("EXTEND_TIMEOUT_USEC")[0]) > 300e6


async def test_grace_ends_the_rest(jaeger):
    """A turn that outlasts the grace gets a final event, its agent is cancelled, and its spans are flushed."""
    async with (
        scripted_agent(_begin_and_hang) as agent,
        running_daemon(
            ai={"agent_url": agent.url},
            shutdown_grace="200ms",
            telemetry={"otlp_endpoint": jaeger.ingest_url},
            environment={"OTEL_BSP_SCHEDULE_DELAY": "3600000"},
        ) as daemon,
    ):
        async with daemon.client.turn() as events:
            await _until_text(events)
            daemon.process.terminate()
            rest = [event async for event in events]
        assert (rest[-1]["type"], rest[-1]["code"]) == ("RUN_ERROR", "shutdown")
        await agent.sessions[0].cancelled.wait()
        assert await daemon.exit_code() == 0
        spans = stored_spans(jaeger, daemon.entries("turn")[0]["trace_id"])
        assert {each["name"] for each in spans} == {"POST /api/ai/chat", "invoke_agent"}


async def test_second_interrupt():
    """A second Ctrl-C does not wait for the grace."""
    async with (
        scripted_agent(_begin_and_hang) as agent,
        running_daemon(ai={"agent_url": agent.url}, shutdown_grace="1h") as daemon,
        daemon.client.turn() as events,
    ):
        await _until_text(events)
        daemon.process.send_signal(signal.SIGINT)
        await daemon.logged("stopping")
        await trio.sleep(0.5)  # Any sooner, and it is taken for an echo of the first.
        daemon.process.send_signal(signal.SIGINT)
        assert [event async for event in events][-1]["code"] == "shutdown"
        assert await daemon.exit_code() == 0


async def test_stalled_reader(jaeger):
    """A client that has stopped reading holds up neither the exit nor the flush of its turn's spans."""
    sent, port = [], free_port()

    async def flood(session):
        while True:
            sent.append(await session.say("x" * 100_000))

    async with (
        scripted_agent(flood) as agent,
        running_daemon(
            port=port,
            ai={"agent_url": agent.url},
            limits={"stalled_reader_timeout": "1h"},
            telemetry={"otlp_endpoint": jaeger.ingest_url},
            environment={"OTEL_BSP_SCHEDULE_DELAY": "3600000"},
        ) as daemon,
    ):
        with socket.socket() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", port))
            body = json.dumps(question())
            head = f"host: localhost\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
            client.sendall(f"POST /api/ai/chat HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            seen = 0
            while not sent or len(sent) > seen:  # Until every buffer on the way is full.
                seen = len(sent)
                await trio.sleep(0.5)
            daemon.process.terminate()
            assert await daemon.exit_code() == 0
        assert daemon.entries("stopped")
        spans = stored_spans(jaeger, daemon.entries("turn")[0]["trace_id"])
        assert {each["name"] for each in spans} == {"POST /api/ai/chat", "invoke_agent"}


async def test_hard_deadline(tmp_path):
    """A collector that takes the spans and never answers cannot hold the process."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with running_daemon(
            traces=traces_of(tmp_path, "shop"),
            telemetry={"otlp_endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"},
            environment={"OTEL_EXPORTER_OTLP_TIMEOUT": "3600"},
        ) as daemon:
            await daemon.client.call("get_services")
            daemon.process.terminate()
            assert await daemon.exit_code() == 0
            assert daemon.entries("stopped at the hard deadline")


async def test_during_a_reload():
    """A reload that is stuck on its file neither holds up the stop nor announces readiness after it."""
    async with running_daemon() as daemon:
        daemon.process.config_file.unlink()
        os.mkfifo(daemon.process.config_file)
        daemon.process.send_signal(signal.SIGHUP)
        await eventually(lambda: daemon.manager.values("RELOADING"), "RELOADING=1")
        daemon.process.terminate()
        assert await daemon.exit_code() == 0
        assert daemon.entries("stopped")
        assert daemon.manager.values("READY") == ["1"]
