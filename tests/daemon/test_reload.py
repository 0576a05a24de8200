"""SIGHUP, against the real process."""

import os
import signal
import socket
import ssl
import weakref
from pathlib import Path

import trio
import trustme
from starlette.responses import JSONResponse

from jaeger_ai_gateway.wire.mcp_client import result_text
from tests.support.agent import scripted_agent
from tests.support.daemon import eventually, running_daemon, service_manager, traces_of
from tests.support.gateway import COMMAND, config_of, gateway_client, running_gateway, text_of
from tests.support.programs import free_port, running, wait_until
from tests.support.servers import answering, serving
from tests.support.spans import otlp, span


async def _list_services(session):
    await session.say(result_text(await session.call("get_services")))


async def test_source_skills_and_limits(tmp_path, jaeger):
    """A reload moves from files to Jaeger, and applies new skills and limits."""
    jaeger.send(otlp([span(1, service="reloaded-shop")]))
    (tmp_path / "SKILL.md").write_text("Page the owner.")
    async with running_daemon(traces=traces_of(tmp_path, "old")) as daemon:
        assert (await daemon.client.call("get_services"))["services"] == ["old"]
        await daemon.reload(
            jaeger={"url": jaeger.url}, ai={"mcp": {"skills_dir": str(tmp_path)}}, limits={"mcp_request_size": 2000}
        )
        assert (await daemon.client.call("get_services", pattern="^reloaded-"))["services"] == ["reloaded-shop"]
        assert (await daemon.client.call("read_skill", path="custom/SKILL.md"))["instructions"] == "Page the owner."
        assert (await daemon.client.http.post(f"{daemon.url}/api/ai/mcp/", content=b" " * 2001)).status_code == 413
        assert len(daemon.manager.values("RELOADING")) == len(daemon.manager.values("MONOTONIC_USEC")) == 1


async def test_memory_is_given_back(tmp_path):
    """What a replaced configuration had read is freed at once, not at some later collection."""
    traces = traces_of(tmp_path, "shop")
    async with running_gateway(traces=traces) as gateway:
        await gateway.call("search_traces")
        old_source = weakref.ref(gateway.service.gateway.generation.source)
        await gateway.service.reload(lambda: config_of(traces=traces))
        await trio.testing.wait_all_tasks_blocked(0.1)
        assert old_source() is None


async def test_agent_and_base_url(tmp_path):
    """A new agent gets the next turn, and a new base URL is probed before it is announced."""
    traces = traces_of(tmp_path, "shop")
    async with (
        scripted_agent(_list_services) as first,
        scripted_agent(_list_services) as second,
        running_daemon(traces=traces, ai={"agent_url": first.url}) as daemon,
    ):
        by_name = daemon.url.replace("127.0.0.1", "localhost")
        await daemon.reload(traces=traces, ai={"agent_url": second.url, "mcp": {"base_url": by_name}})
        assert "shop" in text_of(await daemon.client.chat())
        assert not first.sessions
        assert second.sessions[0].servers[0]["url"].startswith(by_name)

        nowhere = f"http://127.0.0.1:{free_port()}"
        await daemon.reload(traces=traces, ai={"agent_url": second.url, "mcp": {"base_url": nowhere}})
        assert (await daemon.client.http.get(f"{daemon.url}/readyz")).json()["legs"]["base_url"]["state"] == "failing"
        await eventually(lambda: "base_url failing" in daemon.manager.status, "the status line")


async def test_log_level(tmp_path):
    """The level changes with the reload, whose own entry is at the new level."""
    traces = traces_of(tmp_path, "shop")
    async with running_daemon(traces=traces, log={"level": "warning"}) as daemon:
        await daemon.client.call("get_services")
        await daemon.reload(traces=traces, log={"level": "info"})
        await daemon.client.call("get_span_names", service_name="shop")
        assert [entry["tool"] for entry in daemon.entries("tool call")] == ["get_span_names"]
        assert daemon.entries("reloaded")


async def test_rotated_token(tmp_path):
    """A reload reads secret files again, though the configuration itself is unchanged."""
    secret = tmp_path / "token"
    secret.write_text("first\n")
    auth = {"tokens": [{"name": "oncall", "token": f"${{file:{secret}}}"}]}

    async def statuses():
        url = f"{daemon.url}/api/ai/sign-in"
        bearers = ({"authorization": f"Bearer {token}"} for token in ("first", "second"))
        return [(await daemon.client.http.post(url, headers=bearer)).status_code for bearer in bearers]

    async with running_daemon(traces=traces_of(tmp_path, "shop"), auth=auth) as daemon:
        secret.write_text("second\n")
        assert await statuses() == [200, 401]
        await daemon.reload()
        assert await statuses() == [401, 200]


async def test_rotated_certificate(tmp_path):
    """New connections get the new certificate. One that does not match its key changes nothing."""
    authority, cert_file, key_file = trustme.CA(), tmp_path / "cert.pem", tmp_path / "key.pem"
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)

    def issue(unit, *, with_key=True):
        issued = authority.issue_cert("127.0.0.1", organization_unit_name=unit)
        issued.cert_chain_pems[0].write_to_path(cert_file)
        if with_key:
            issued.private_key_pem.write_to_path(key_file)

    def served():
        with (
            socket.create_connection(("127.0.0.1", port)) as plain,
            trusting.wrap_socket(plain, server_hostname="127.0.0.1") as secured,
        ):
            return dict(pair for (pair,) in secured.getpeercert()["subject"])["organizationalUnitName"]

    issue("first")
    port, tls = free_port(), {"cert_file": str(cert_file), "key_file": str(key_file)}
    async with running_daemon(port=port, tls=tls) as daemon:
        issue("second")
        assert served() == "first"
        await daemon.reload()
        assert served() == "second"
        issue("third", with_key=False)
        await daemon.reload()
        assert served() == "second"
        assert "reload failed" in daemon.manager.status


async def test_external_servers(tmp_path):
    """A reload adds an external server's tools, and takes them and its gauge away again."""

    async def respond(request):
        message = await request.json()
        tools = [{"name": "search", "inputSchema": {"type": "object"}}]
        result = {"supportedVersions": ["2026-07-28"], "tools": tools, "content": [{"type": "text", "text": "found"}]}
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": result})

    traces = traces_of(tmp_path, "shop")
    async with serving(answering(respond)) as url, running_daemon(traces=traces) as daemon:
        servers = {"books": {"url": url, "tools": {"search": {"description": "Search."}}}}
        await daemon.reload(traces=traces, external_servers=servers)
        await daemon.logged("external:books is ok")
        assert result_text(await daemon.client.mcp().call_tool("books__search", {})) == "found"
        assert await daemon.metric("jaeger_ai_leg_up", leg="external:books") == 1

        await daemon.reload(traces=traces)
        assert (await daemon.client.failure("books__search"))["error_type"] == "not_found"
        assert await daemon.metric("jaeger_ai_leg_up", leg="external:books") is None


async def test_bad_file(tmp_path):
    """Nothing of a bad file applies. The log, the status line and a metric say why, until a good one is loaded."""
    good = traces_of(tmp_path, "old")
    async with running_daemon(traces=good) as daemon:
        loaded_at = await daemon.metric("jaeger_ai_last_reload_success_time_seconds")
        # The skills are read after the traces, so this fails late.
        late = {"mcp": {"skills_dir": str(tmp_path / "none")}}
        await daemon.reload(traces=traces_of(tmp_path, "new"), log={"level": "error"}, ai=late)
        assert (await daemon.client.call("get_services"))["services"] == ["old"]
        assert daemon.entries("tool call")
        (entry,) = daemon.entries("reload failed; the old configuration stays")
        assert "ai.mcp.skills_dir" in entry["reason"]
        assert "reload failed: ai.mcp.skills_dir" in daemon.manager.status
        assert [await daemon.metric("jaeger_ai_last_reload_ok") for _ in range(2)] == [0, 0]
        assert await daemon.metric("jaeger_ai_reloads_total", outcome="failed") == 1
        assert await daemon.metric("jaeger_ai_last_reload_success_time_seconds") == loaded_at

        daemon.process.config_file.unlink()
        await daemon.reload()
        assert "cannot be read" in daemon.manager.status

        await daemon.reload(traces=good)
        assert "reload failed" not in daemon.manager.status
        assert await daemon.metric("jaeger_ai_last_reload_ok") == 1
        assert await daemon.metric("jaeger_ai_last_reload_success_time_seconds") > loaded_at


async def test_as_people_save_it(tmp_path):
    """A byte order mark, CRLF, comments and empty blocks are no obstacle to a reload."""
    async with running_daemon(traces=traces_of(tmp_path, "old")) as daemon:
        lines = ["# Ours", f"traces: {traces_of(tmp_path, 'new')}  # Exported", "", "limits:", "ai: {agent_url: ''}"]
        daemon.process.config_file.write_text("\r\n".join(lines), encoding="utf-8-sig")
        await daemon.reload()
        assert (await daemon.client.call("get_services"))["services"] == ["new"]


async def test_changed_listen(tmp_path):
    """The rest applies, and the new address is reported as needing a restart."""
    async with running_daemon(traces=traces_of(tmp_path, "old")) as daemon:
        await daemon.reload(listen=f"127.0.0.1:{free_port()}", traces=traces_of(tmp_path, "new"))
        assert (await daemon.client.call("get_services"))["services"] == ["new"]
        assert "restart to apply listen" in daemon.manager.status
        assert daemon.entries("a change needs a restart")[0]["keys"] == "listen"


async def test_flags_outlast_a_reload(tmp_path):
    """A flag overrides the file after a reload too."""
    async with running_daemon("--traces", *traces_of(tmp_path, "flagged")) as daemon:
        await daemon.reload(traces=traces_of(tmp_path, "filed"))
        assert (await daemon.client.call("get_services"))["services"] == ["flagged"]


async def test_turn_in_flight(tmp_path):
    """A turn finishes on the configuration that it began with."""
    begun, reloaded = trio.Event(), trio.Event()

    async def script(session):
        begun.set()
        await reloaded.wait()
        await _list_services(session)

    async with (
        scripted_agent(script) as agent,
        running_daemon(traces=traces_of(tmp_path, "old"), ai={"agent_url": agent.url}) as daemon,
        daemon.client.turn() as events,
    ):
        await begun.wait()
        await daemon.reload(traces=traces_of(tmp_path, "new"))
        reloaded.set()
        assert '["old"]' in text_of([event async for event in events])
        assert (await daemon.client.call("get_services"))["services"] == ["new"]


def test_during_start_up(tmp_path):
    """A SIGHUP while modules load, or while the file is being read, does not kill the process."""
    os.mkfifo(slow := tmp_path / "slow.yaml")
    text = f"{{listen: '127.0.0.1:0', ai: {{agent_url: ''}}, traces: {traces_of(tmp_path, 'shop')}}}"
    with (
        service_manager() as manager,
        running([COMMAND, "serve", "--config", slow], env=os.environ | manager.environment) as process,
    ):
        # The interpreter itself has loaded by the time that this library is mapped, and most modules have not.
        wait_until(lambda: "msgspec" in Path(f"/proc/{process.pid}/maps").read_text(), "the imports")
        process.send_signal(signal.SIGHUP)
        with slow.open("w") as first_read:
            (tmp_path / "plain.yaml").write_text(text)
            (tmp_path / "plain.yaml").replace(slow)
            process.send_signal(signal.SIGHUP)
            first_read.write(text)
        wait_until(lambda: len(manager.values("READY")) == 2, "the start, and then the reload")
        assert process.poll() is None


async def test_hundred_under_load(jaeger):
    """100 reloads lose no call and no turn, and leave no connections behind."""
    (trace_id,) = jaeger.send(otlp([span(1, service="busy-shop"), span(2, 1, service="busy-shop")]))
    done, finished = {"calls": 0, "turns": 0}, trio.Event()

    async def script(session):
        await session.say(result_text(await session.call("get_trace_topology", trace_id=trace_id)))

    async def keep_calling():
        while not finished.is_set():
            async with gateway_client(daemon.url) as fresh:
                for client in (daemon.client, fresh):
                    assert len((await client.call("get_trace_topology", trace_id=trace_id))["spans"]) == 2
                    done["calls"] += 1

    async def keep_asking():
        while not finished.is_set():
            events = await daemon.client.chat()
            assert events[-1]["type"] == "RUN_FINISHED"
            assert "busy-shop" in text_of(events)
            done["turns"] += 1

    async with (
        scripted_agent(script) as agent,
        running_daemon(jaeger={"url": jaeger.url}, ai={"agent_url": agent.url}) as daemon,
    ):
        async with trio.open_nursery() as nursery:
            for load in (keep_calling, keep_calling, keep_asking, keep_asking):
                nursery.start_soon(load)
            for _ in range(100):
                await daemon.reload()
            finished.set()
        assert await daemon.metric("jaeger_ai_reloads_total", outcome="ok") == 100
        assert await daemon.metric("jaeger_mcp_tool_calls_total", status="success") == sum(done.values())
        assert min(done.values()) > 10
        descriptors = Path(f"/proc/{daemon.process.pid}/fd")
        await eventually(lambda: len(list(descriptors.iterdir())) < 40, "old connections to close")
        assert '"level":"error"' not in daemon.process.output()
