"""The inspector's list and relay."""

from contextlib import asynccontextmanager

import pytest
import trio
from starlette.responses import Response, StreamingResponse

from jaeger_ai_gateway.wire.mcp_client import McpClient
from tests.support.daemon import eventually
from tests.support.external import external_server
from tests.support.gateway import running_gateway
from tests.support.programs import free_port
from tests.support.recorder import gateway_before, never_answering, recording
from tests.support.sign_in import signed_in
from tests.support.spans import otlp, span, write_traces

AUTH = {
    "tokens": [
        {"name": "ann", "token": "ann-secret", "scopes": ["inspect", "telemetry"]},
        {"name": "looker", "token": "looker-secret", "scopes": ["inspect"]},
        {"name": "bob", "token": "bob-secret"},
    ]
}
ANN, LOOKER, BOB = ({"authorization": f"Bearer {name}-secret"} for name in ("ann", "looker", "bob"))
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": {"q": "private"}}}


@asynccontextmanager
async def relaying(server=None, **settings):
    """Yields a function that posts to the relay, and the server behind it."""
    async with recording() as behind:
        url = behind.url.replace("//", "//gateway:pw@") + "/mcp?key=ours"
        servers = {"wiki": {"url": url, "inspect": True, **(server or {})}, "hidden": {"url": behind.url}}
        async with gateway_before(behind, external_servers=servers, **settings) as gateway:

            async def post(headers=None, json=CALL, name="wiki"):
                return await gateway.http.post(f"{gateway.url}/api/ai/gateways/{name}/mcp", json=json, headers=headers)

            post.gateway = gateway
            yield post, behind


async def test_list():
    """The list has this gateway and the servers with inspect: true, each with its readiness and its relay's path."""
    async with external_server() as up:
        servers = {
            "up": {"url": up.url, "inspect": True},
            "down": {"url": f"http://user:pw@127.0.0.1:{free_port()}/mcp", "inspect": True},
            "hidden": {"url": up.url},
        }
        async with running_gateway(external_servers=servers, base_path="/gw") as gateway:
            await eventually(lambda: "external:up" in gateway.service.gateway.generation.health.legs, "its probe")
            reply = await gateway.http.get(f"{gateway.url}/api/ai/gateways")
    listed = [(each["name"], each["ready"], each["url"]) for each in reply.json()["gateways"]]
    assert listed == [(name, name == "up", f"/gw/api/ai/gateways/{name}/mcp") for name in ("jaeger", "up", "down")]
    assert "pw" not in reply.text


async def test_scope():
    """The list and both relays need the inspect scope, and only servers marked for it are dialled."""
    async with relaying(auth=AUTH) as (post, behind):
        for headers, status in ((None, 401), (BOB, 403)):
            listed = await post.gateway.http.get(f"{post.gateway.url}/api/ai/gateways", headers=headers)
            replies = listed, await post(headers), await post(headers, name="jaeger")
            assert {reply.status_code for reply in replies} == {status}
        for name in ("hidden", "unknown", behind.url.removeprefix("http://")):
            reply = await post(ANN, name=name)
            assert (reply.status_code, reply.headers.get("jaeger-ai-relayed")) == (404, None)
        assert not behind.requests


@pytest.mark.parametrize("era", ["2026", "stateful", "stateless"])
async def test_real_server(era):
    """A whole conversation works in each era, with tools that are not on the agent's allowlist."""
    async with (
        external_server(era) as server,
        running_gateway(external_servers={"wiki": {"url": server.url, "inspect": True}}) as gateway,
    ):
        client = McpClient(gateway.http, f"{gateway.url}/api/ai/gateways/wiki/mcp", {})
        await client.connect()
        assert [tool["name"] for tool in await client.list_tools()] == ["search", "delete"]
        assert (await client.call_tool("search", {"query": "x"}))["structuredContent"] == {"query": "x"}
        assert bool(client.session_id) == (era == "stateful")


async def test_headers():
    """The server gets Accept, the Mcp-* headers and the typed token: nothing of the browser's or the gateway's."""
    own = {"headers": {"x-key": "ours"}, "jwt": {"key": "k" * 32}}
    async with relaying(own, auth=AUTH, bearer_token_propagation=True) as (post, behind):
        passed = {"accept": "text/event-stream", "mcp-session-id": "s1", "mcp-param-region": "eu"}
        browser = {"origin": post.gateway.url, "sec-fetch-site": "same-origin", "referer": "x", "x-tenant": "t"}
        await post({**ANN, **passed, **browser, "cookie": "a=b", "jaeger-ai-proof": "p"})
        plumbing = {"host", "accept-encoding", "connection", "user-agent", "content-type", "content-length"}
        assert {name: value for name, value in behind.last.headers.items() if name not in plumbing} == passed
        assert behind.last.target == "/mcp"

        await post({**ANN, "jaeger-ai-server-token": "typed"})
        await post(ANN)
        assert [request.headers.get("authorization") for request in behind.requests] == [None, "Bearer typed", None]


async def test_gateway_token_typed():
    """The gateway's token is not passed on even if a password manager fills it in."""
    async with relaying(auth=AUTH) as (post, behind):
        cookie, proof = await signed_in(post.gateway, "ann-secret")
        for headers in (ANN, cookie | proof):
            assert (await post({**headers, "jaeger-ai-server-token": "ann-secret"})).status_code == 400
        assert not behind.requests


@pytest.mark.parametrize(
    ("status", "body", "media_type"),
    [(202, b"", None), (404, b"gone", "text/html"), (401, b"{}", "application/json"), (307, b"", None)],
)
async def test_replies(status, body, media_type):
    """Status, content type, body and session id come back as they are. A cookie or redirect does not."""
    async with relaying() as (post, behind):
        headers = {"mcp-session-id": "s1", "set-cookie": "a=b", "location": f"{behind.url}/elsewhere"}
        behind.reply = Response(body, status, headers | ({"content-type": media_type} if media_type else {}))
        reply = await post()
    assert (reply.status_code, reply.content, reply.headers.get("content-type")) == (status, body, media_type)
    assert (reply.headers["mcp-session-id"], reply.headers["jaeger-ai-relayed"]) == ("s1", "true")
    assert not {"set-cookie", "location"} & set(reply.headers)
    assert len(behind.requests) == 1


async def test_events_stream():
    """Events arrive as they are sent, and the server's connection closes when the browser leaves."""
    ended = trio.Event()

    async def events():
        try:
            yield b"data: 1\n\n"
            await trio.sleep_forever()
        finally:
            ended.set()

    async with relaying({"timeout": "10m"}, limits={"call_timeout": "10m"}) as (post, behind):
        behind.reply = StreamingResponse(events(), media_type="text/event-stream")
        async with post.gateway.http.stream("POST", f"{post.gateway.url}/api/ai/gateways/wiki/mcp", json=CALL) as reply:
            chunks = reply.aiter_raw()
            assert await anext(chunks) == b"data: 1\n\n"
            await chunks.aclose()
        await ended.wait()


async def test_logged(logs):
    """Each call is logged with its caller, tool and status, and without its arguments or token. A batch is refused."""
    async with relaying({"timeout": "2s"}, auth=AUTH) as (post, behind):
        assert (await post(ANN, [CALL])).status_code == 400
        behind.reply = never_answering
        assert (await post({**ANN, "jaeger-ai-server-token": "typed"})).status_code == 504
    (entry,) = [entry for entry in logs if entry["event"] == "relay call"]
    expected = {"server": "wiki", "method": "tools/call", "tool": "search", "caller": "ann", "status": 504}
    assert entry.items() >= expected.items()
    assert not any(secret in str(logs) for secret in ("private", "typed", "ann-secret"))


async def test_rate_limit():
    """The caller's rate limit holds for the relay too."""
    async with relaying(auth=AUTH, limits={"per_caller": {"calls_per_minute": 1}}) as (post, _):
        assert [(await post(ANN)).status_code for _ in range(2)] == [200, 429]


async def test_own_tools(tmp_path, logs):
    """The gateway's own entry serves its tools and prompts through the router, so inspect alone reads no traces."""
    async with running_gateway(traces=[write_traces(tmp_path / "t.json", otlp([span(1)]))], auth=AUTH) as gateway:
        ann, looker = (
            McpClient(gateway.http, f"{gateway.url}/api/ai/gateways/jaeger/mcp", who) for who in (ANN, LOOKER)
        )
        assert (await ann.call_tool("get_services", {}))["structuredContent"]["services"] == ["shop"]
        assert (await ann.request("prompts/list", {}))["prompts"]
        assert (await looker.call_tool("get_services", {}))["structuredContent"]["error_type"] == "denied"
    assert [entry["outcome"] for entry in logs if entry["event"] == "tool call"] == ["ok", "denied"]
