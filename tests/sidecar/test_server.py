"""The guards and the ACP sessions that the sidecars share."""

from contextlib import asynccontextmanager

import httpx2
import pytest
import trio

from jaeger_ai_gateway.sidecar.sessions import LocalAgent
from jaeger_ai_gateway.wire.failures import first_error
from jaeger_ai_gateway.wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, ConnectionLost, RpcError
from tests.support.gateway import running_gateway, text_of
from tests.support.programs import free_port
from tests.support.sidecars import acp_client, serving_agent


async def echo(texts, toolbox, chat):
    if texts[-1] == "wait":
        await trio.sleep_forever()
    if texts[-1] == "crash":
        raise KeyError("a private detail")
    await chat.say(texts[-1])
    return {"stopReason": "end_turn"}


ECHO = LocalAgent("echo", echo)


@asynccontextmanager
async def session(servers=()):
    async with serving_agent(ECHO) as url, acp_client(url) as client:
        await client.open_session(servers)
        yield client


async def refusal(url, headers):
    with pytest.raises((ConnectionLost, ExceptionGroup)) as raised:
        async with acp_client(url, headers):
            pass
    return str(first_error(raised.value))


@pytest.mark.parametrize("origin", ["https://page.example", "null", "http://127.0.0.1"])
async def test_origin(origin):
    """No web page gets in, not even one with the secret."""
    async with serving_agent(ECHO, "open-sesame") as url:
        assert "403" in await refusal(url, {"Origin": origin, "Authorization": "Bearer open-sesame"})


@pytest.mark.parametrize("offered", [None, "Bearer", "Bearer open", "Basic open-sesame", "Bearer sésame"])
async def test_wrong_secret(offered):
    """With a secret set, anything else is refused."""
    async with serving_agent(ECHO, "open-sesame") as url:
        assert "401" in await refusal(url, {"Authorization": offered} if offered else {})


async def test_secret(traces):
    """The gateway gets in with the secret in ai.agent_headers."""
    async with serving_agent(ECHO, "open-sesame") as url:
        ai = {"agent_url": url, "agent_headers": {"Authorization": "bearer open-sesame"}}
        async with running_gateway(ai=ai, traces=traces) as gateway:
            assert text_of(await gateway.chat()) == "why is checkout slow?"


async def test_survives_strays():
    """Plain HTTP, noise and a frame that is not JSON-RPC harm no other connection."""
    async with serving_agent(ECHO) as url, acp_client(url) as client:
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.get(url.replace("ws:", "http:"))).is_client_error
        async with await trio.open_tcp_stream("127.0.0.1", int(url.rpartition(":")[2])) as stream:
            await stream.send_all(b"\x00\xff\r\n\r\n")
        async with acp_client(url) as other:
            await other.frames.send("[")
            with pytest.raises(ConnectionLost):
                await other.open_session()
        await client.open_session()
        assert await client.prompt("hello") == {"stopReason": "end_turn"}


async def test_cancel():
    """A cancellation right behind its prompt ends that prompt, every time, and not the next."""
    async with session() as client:
        for _ in range(30):
            async with trio.open_nursery() as nursery:

                async def wait():
                    assert await client.prompt("wait") == {"stopReason": "cancelled"}

                nursery.start_soon(wait)
                await trio.lowlevel.checkpoint()
                await trio.lowlevel.checkpoint()
                await client.peer.notify("session/cancel", client.session)
        assert await client.prompt("hello") == {"stopReason": "end_turn"}


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("session/new", {"mcpServers": [3]}, INVALID_PARAMS),
        ("session/prompt", {"prompt": "text"}, INVALID_PARAMS),
        ("session/prompt", {"prompt": [{"type": "resource_link", "uri": "file:///a"}]}, INVALID_PARAMS),
        ("session/prompt", {"sessionId": "other", "prompt": [{"text": "a"}]}, INVALID_PARAMS),
        ("session/load", {}, METHOD_NOT_FOUND),
    ],
)
async def test_bad_request(method, params, code):
    """A bad request gets an error, and the session goes on."""
    async with session() as client:
        with pytest.raises(RpcError) as raised:
            await client.peer.request(method, client.session | params)
        assert raised.value.code == code
        assert await client.prompt("hello") == {"stopReason": "end_turn"}


async def test_crash(logs):
    """A fault in an agent fails its turn, with the detail in the log only."""
    async with session() as client:
        with pytest.raises(RpcError, match="its log has the cause") as raised:
            await client.prompt("crash")
    assert "private" not in str(raised.value)
    assert [entry["event"] for entry in logs if entry["log_level"] == "error"] == ["turn failed"]


async def test_tools_out_of_reach():
    """Without the gateway's tools there is no answer, and the error names the setting but not the secret route."""
    server = {"type": "http", "name": "jaeger", "url": f"http://127.0.0.1:{free_port()}/route-id/", "headers": []}
    async with session([server]) as client:
        with pytest.raises(RpcError, match=r"connection refused\. Set ai\.mcp\.base_url") as raised:
            await client.prompt("hello")
        assert client.updates == []
    assert "route-id" not in str(raised.value)
