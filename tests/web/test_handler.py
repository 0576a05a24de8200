"""The checks that every request passes."""

import json

import pytest
import trio

from jaeger_ai_gateway.wire.mcp_client import McpClient
from tests.support.gateway import chatting, question, running_gateway

ROUTES = [
    "/healthz",
    "/readyz",
    "/metrics",
    "/api/ai/chat",
    "/api/ai/mcp/",
    "/api/ai/mcp/abc/",
    "/api/ai/console",
    "/search",
]
JSON = {"content-type": "application/json"}


async def silent(session):
    pass


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "evil.example"}, 421),
        ({"host": "localhost.evil.example:80"}, 421),
        ({"host": "evil.example@localhost"}, 421),
        ({"origin": "http://evil.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
async def test_other_pages(headers, status):
    """No route answers a foreign host name or origin."""
    async with running_gateway() as gateway:
        for route in ROUTES:
            for method in ("GET", "POST", "OPTIONS"):
                assert (await gateway.http.request(method, gateway.url + route, headers=headers)).status_code == status


async def test_own_and_allowed_names():
    """Loopback names, configured hosts and the gateway's own origin pass. A listed origin gets CORS."""
    settings = {
        "allowed_hosts": ["Jaeger.Example"],
        "allowed_origins": ["https://UI.example:443/"],
        "public_url": "https://public.example",
    }
    async with running_gateway(**settings) as gateway:
        url = f"{gateway.url}/healthz"
        for host in ("localhost", "LOCALHOST:1", "[::1]:2", "jaeger.example:8443", "public.example"):
            assert (await gateway.http.get(url, headers={"host": host})).status_code == 200
        for origin in (gateway.url, "https://public.example"):
            assert (await gateway.http.get(url, headers={"origin": origin})).status_code == 200
        asking = {"origin": "https://ui.example", "access-control-request-headers": "content-type"}
        preflight = await gateway.http.options(f"{gateway.url}/api/ai/chat", headers=asking)
        assert (preflight.status_code, preflight.headers["access-control-allow-headers"]) == (204, "content-type")
        assert (await gateway.http.get(url, headers=asking)).headers[
            "access-control-allow-origin"
        ] == "https://ui.example"


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"content": json.dumps(question()), "headers": {"content-type": "text/plain"}}, 415, "application/json"),
        ({"content": "{", "headers": JSON}, 400, "not valid JSON"),
        ({"content": b'{"messages": "\xff"}', "headers": JSON}, 400, "not valid JSON"),
        ({"content": "[" * 100_000, "headers": JSON}, 400, "nested deeper"),
        ({"json": []}, 400, "must be a mapping"),
        ({"json": {}}, 400, "messages: is required"),
        ({"json": question(" ")}, 400, "no user message"),
        ({"json": question(tools=[{"name": " "}])}, 400, "tools[0].name: must not be blank"),
        ({"json": question(tools=[{"name": f"t{n}"} for n in range(129)])}, 400, "limits.ui_tools_per_turn"),
        ({"json": question(runId="a\nb")}, 400, "runId"),
        ({"json": question("x" * 9_000_000)}, 413, "8388608 bytes"),
    ],
)
async def test_bad_chat_requests(options, status, cause):
    """A bad request gets an error that names the cause, opens no turn, and harms no other."""
    async with chatting(silent) as (gateway, agent):
        reply = await gateway.http.post(f"{gateway.url}/api/ai/chat", **options)
        assert (reply.status_code, agent.sessions) == (status, [])
        assert cause in reply.json()["error"]
        assert (await gateway.chat())[-1]["type"] == "RUN_FINISHED"


async def test_unannounced_size():
    """A body with no length is refused once it passes the limit."""
    async with running_gateway(limits={"mcp_request_size": 1000}) as gateway:
        async with await trio.open_tcp_stream(*gateway.service.address) as client:
            head = b"POST /api/ai/mcp/ HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n"
            await client.send_all(head + b"3e9\r\n" + b" " * 1001 + b"\r\n")
            assert (await client.receive_some()).startswith(b"HTTP/1.1 413")


async def test_routes():
    """Everything is below the base path, both mounts work without the last slash, and an unknown turn gets 404."""
    async with running_gateway(base_path="/jaeger/") as gateway:
        assert await McpClient(gateway.http, f"{gateway.url}/api/ai/mcp", {}).list_tools()
        assert (await gateway.http.get(gateway.url.removesuffix("/jaeger") + "/healthz")).status_code == 404
        assert (await gateway.http.get(f"{gateway.url}/api/ai/chat")).status_code == 405
        assert "turned off" in (await gateway.http.post(f"{gateway.url}/api/ai/chat", json=question())).text
        for route in ("/api/ai/mcp/abc", "/api/ai/mcp/abc/"):
            assert (await gateway.http.post(gateway.url + route, content=b" " * 3_000_000)).status_code == 404
