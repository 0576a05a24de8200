import resource
import socket
import ssl
from contextlib import AsyncExitStack, ExitStack

import httpx2
import pytest
import trio
import trio.testing
import trustme

from tests.support.gateway import chatting, gateway_process, question, running_gateway
from tests.support.programs import free_port, wait_until

HEALTH = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"


async def connect(gateway, first_bytes=b""):
    client = await trio.open_tcp_stream(*gateway.service.address)
    await client.send_all(first_bytes)
    return client


async def read_all(client):
    return b"".join([chunk async for chunk in client])


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        (HEALTH[:-5], b""),
        (b"POST /api/ai/mcp/ HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{", b"HTTP/1.1 408"),
        (HEALTH, b"HTTP/1.1 200"),
    ],
    ids=["headers", "body", "idle"],
)
async def test_slow_senders(mock_clock, sent, reply):
    """A connection that stalls in its headers, in its body or between requests is closed."""
    async with running_gateway() as gateway, await connect(gateway, sent) as client:
        mock_clock.autojump_threshold = 0.2
        assert (await read_all(client))[:12] == reply
        assert 30 <= trio.current_time() <= 33


async def test_large_headers():
    """Headers past the limit are refused, and a large sign-on cookie is not."""
    async with running_gateway() as gateway:
        assert (
            await gateway.http.get(f"{gateway.url}/healthz", headers={"cookie": "a=" + "b" * 30_000})
        ).status_code == 200
        async with await connect(gateway, HEALTH[:-2] + b"a: " + b"b" * 66_000) as client:
            assert (await client.receive_some()).startswith(b"HTTP/1.1 431")


async def test_connection_limit(mock_clock):
    """A connection past the limit is told so, and one that its client closed frees its place with no time passing."""
    async with running_gateway(limits={"connections": 3}) as gateway:
        async with AsyncExitStack() as stack:
            for _ in range(3):
                client = await stack.enter_async_context(await connect(gateway, HEALTH))
                await client.receive_some()
            assert "limits.connections" in (await gateway.http.get(f"{gateway.url}/healthz")).text
        assert 200 in [(await gateway.http.get(f"{gateway.url}/healthz")).status_code for _ in range(20)]


async def test_a_browser_that_stops_reading():
    """A stalled reader holds up only its own turn, which is ended."""

    async def floods(session):
        while session.prompt == ["flood"]:
            await session.say("x" * 60_000)

    async with chatting(floods, limits={"stalled_reader_timeout": "500ms"}) as (gateway, agent):
        async with gateway.turn(question("flood")):
            assert (await gateway.chat())[-1]["type"] == "RUN_FINISHED"
            (flooding,) = [session for session in agent.sessions if session.prompt == ["flood"]]
            await flooding.closed.wait()


def test_out_of_file_descriptors():
    """The daemon lives through a lack of descriptors, and serves again once some are free."""
    with gateway_process() as process:
        port = int(process.url.rpartition(":")[2])
        httpx2.get(f"{process.url}/healthz")
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (40, 40))
        with ExitStack() as stack:
            for _ in range(60):
                stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            wait_until(lambda: "EMFILE" in process.output(), "descriptors to run out")
        assert httpx2.get(f"{process.url}/healthz", timeout=30).status_code == 200


async def test_tls(tmp_path):
    """With a client CA, only clients with its certificates get in. The probe of the base URL is one of them."""
    authority = trustme.CA()
    own, theirs = authority.issue_cert("127.0.0.1"), authority.issue_cert("client")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    own.private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    tls = {
        "cert_file": str(tmp_path / "own.pem"),
        "key_file": str(tmp_path / "own.pem"),
        "client_ca_file": str(tmp_path / "ca.pem"),
    }
    known, unknown = (ssl.create_default_context(cafile=tmp_path / "ca.pem") for _ in range(2))
    theirs.configure_cert(known)
    port = free_port()
    ai = {"agent_url": f"ws://127.0.0.1:{free_port()}", "mcp": {"base_url": f"https://127.0.0.1:{port}"}}
    async with running_gateway({"verify": known}, listen=f"127.0.0.1:{port}", tls=tls, ai=ai) as gateway:
        async with httpx2.AsyncClient(verify=unknown) as stranger:
            with pytest.raises((httpx2.TransportError, ssl.SSLError)):
                await stranger.get(f"{gateway.url}/healthz")
        assert (await gateway.http.get(f"{gateway.url}/readyz")).json()["legs"]["base_url"]["state"] == "ok"
