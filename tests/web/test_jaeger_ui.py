"""Jaeger's UI and API through the gateway."""

import gzip
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
import pytest
import trio
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from tests.support.agent import scripted_agent
from tests.support.gateway import running_gateway
from tests.support.recorder import gateway_before, never_answering, raw_status, recording
from tests.support.sign_in import signed_in
from tests.support.spans import otlp, span, write_traces

AUTH = {
    "tokens": [
        {"name": "ann", "token": "ann-secret", "scopes": ["jaeger_ui", "chat"], "tenants": ["acme"]},
        {"name": "viewer", "token": "viewer-secret", "scopes": ["jaeger_ui"], "tenants": ["*"]},
        {"name": "bob", "token": "bob-secret", "tenants": ["*"]},
    ]
}
ANN, VIEWER, BOB = ({"authorization": f"Bearer {name}-secret"} for name in ("ann", "viewer", "bob"))
PAGE = '<base href="/" /><script>JAEGER_BACKEND_CAPABILITIES = {"archiveStorage":true,"aiAssistant":%s};</script>'


@asynccontextmanager
async def proxying(path="", user="", jaeger=None, **settings):
    async with recording() as behind:
        url = behind.url.replace("//", f"//{user}") + path
        async with gateway_before(behind, jaeger={"url": url, **(jaeger or {})}, **settings) as gateway:
            yield gateway, behind


async def test_real_jaeger(jaeger):
    """A trace comes through exactly as Jaeger gives it, unmasked, and so does the page."""
    (trace_id,) = jaeger.send(otlp([span(1, service="proxied", attributes={"password": "hunter22"})]))
    async with running_gateway(jaeger={"url": jaeger.url}, base_path="/tools") as gateway:
        for path in (f"/api/traces/{trace_id}", "/api/traces/ffff"):
            direct, proxied = [await gateway.http.get(url + path) for url in (jaeger.url, gateway.url)]
            assert (proxied.status_code, proxied.content) == (direct.status_code, direct.content)
        assert "hunter22" in (await gateway.http.get(f"{gateway.url}/api/traces/{trace_id}")).text
        page = await gateway.http.get(gateway.url, follow_redirects=True)
        assert page.url.path == "/tools/"
        assert '<base href="/tools/"' in page.text


async def test_request_passes(logs):
    """Method, path, query and body arrive as sent, below Jaeger's own base path. The log leaves the query out."""
    async with proxying("/jaeger", base_path="/gw") as (gateway, behind):
        behind.reply = Response(b"made", 201, {"etag": "v1"})
        target = "/api/services/a%2Fb%20c/operations?tags=%7B%22k%22%3A1%7D&x=a+b"
        reply = await gateway.http.post(gateway.url + target, content=b"\xff" * 100_000, headers={"accept": "a/b"})
    assert (reply.status_code, reply.content, reply.headers["etag"]) == (201, b"made", "v1")
    assert (behind.last.method, behind.last.target) == ("POST", f"/jaeger{target}")
    assert (behind.last.content, behind.last.headers["accept"]) == (b"\xff" * 100_000, "a/b")
    (entry,) = [entry for entry in logs if entry["event"] == "jaeger ui request"]
    assert entry.items() >= {"path": "/api/services/a/b c/operations", "status": 201, "caller": "anonymous"}.items()


@pytest.mark.parametrize("path", ["/", "/trace/abc", "/static/app.js", "/api/traces/abc", "/API/traces", "//api/x"])
async def test_scope(path):
    """Nothing reaches Jaeger for a caller that is unknown or lacks the scope."""
    async with proxying(auth=AUTH) as (gateway, behind):
        assert (await gateway.http.get(gateway.url + path)).status_code == 401
        assert (await gateway.http.get(gateway.url + path, headers=BOB)).status_code == 403
        assert not behind.requests
        assert (await gateway.http.get(gateway.url + path, headers=ANN)).status_code == 200


async def test_credentials():
    """The gateway's credentials go only with an authenticated caller. The caller's own token and cookie never go."""
    own = {"user": "gateway:pw@", "jaeger": {"headers": {"x-key": "ours"}}}
    async with proxying(**own) as (gateway, behind):
        await gateway.http.get(f"{gateway.url}/api/services", headers={**ANN, "cookie": "a=b", "x-key": "theirs"})
        assert not {"authorization", "cookie", "x-key"} & set(behind.last.headers)
    async with proxying(auth=AUTH, **own) as (gateway, behind):
        cookie, proof = await signed_in(gateway, "ann-secret")
        for headers in (ANN, cookie | proof):
            await gateway.http.get(f"{gateway.url}/api/services", headers=headers)
            assert behind.last.headers["x-key"] == "ours"
            assert behind.last.headers["authorization"].startswith("Basic ")
            assert "ann-secret" not in str(behind.last.headers)
            assert not {*cookie, *proof} & set(behind.last.headers)
    async with proxying(auth=AUTH, bearer_token_propagation=True) as (gateway, behind):
        await gateway.http.get(f"{gateway.url}/api/services", headers=ANN)
        assert behind.last.headers["authorization"] == ANN["authorization"]


async def test_tenants():
    """Jaeger hears only of a tenant that the caller may act in, whichever header names another."""
    async with proxying(auth=AUTH, multi_tenancy={"enabled": True}) as (gateway, behind):
        for path in ("/api/services", "/search"):
            assert (await gateway.http.get(gateway.url + path, headers={**ANN, "x-tenant": "zeta"})).status_code == 403
        assert not behind.requests
        headers = {**ANN, "grpc-metadata-x-tenant": "zeta", "connection": "x-tenant"}
        await gateway.http.get(f"{gateway.url}/api/v3/services", headers=headers)
        assert behind.last.headers.getlist("x-tenant") == ["acme"]
        assert "zeta" not in str(behind.last.headers)
    async with proxying() as (gateway, behind):
        await gateway.http.get(f"{gateway.url}/api/services", headers={"x-tenant": "zeta"})
        assert "x-tenant" not in behind.last.headers


async def test_own_paths_stay(logs):
    """No spelling of /api/ai/ reaches Jaeger or the log: it may hold a route id, and Jaeger's own tools are there."""
    paths = ["/api/ai/mcp/SECRET/x", "/api/ai", "//api//ai/mcp/SECRET", "/API/AI/SECRET", "/api/%61i/x/SECRET"]
    paths += ["/jaeger/api/ai/mcp/SECRET/", "/api/x/../ai/mcp/", "/api/%2e/ai/mcp/", "/a/..%2f..%2fadmin"]
    async with proxying("/jaeger") as (gateway, behind):
        assert {await raw_status(gateway, path) for path in paths} == {400, 404}
    assert not behind.requests
    assert "SECRET" not in str(logs)


async def test_one_host():
    """No target, header or redirect leads the gateway to another server."""
    async with recording() as other, proxying() as (gateway, behind):
        host = other.url.removeprefix("http://")
        behind.reply = Response(status_code=302, headers={"location": f"{other.url}/login"})
        for target in (f"//{host}/x", f"/@{host}/", f"/\\{host}/", f"/{other.url}/"):
            assert await raw_status(gateway, target) == 302
        for target in (f"{other.url}/x", f"@{host}/"):
            assert await raw_status(gateway, target) in (302, 404)
        reply = await gateway.http.get(f"{gateway.url}/x", headers={"host": host, "x-forwarded-host": host})
        assert reply.headers["location"] == f"{other.url}/login"
        assert host not in str(behind.last.headers)
        assert not other.requests


async def test_redirect():
    """A redirect within Jaeger leads to the same page at the gateway, and shows no password."""
    async with proxying("/jaeger", "gateway:pw@", base_path="/gw", auth=AUTH) as (gateway, behind):
        for location in (f"{behind.url}/jaeger/search?a=1", "/jaeger/search?a=1", "search?a=1"):
            behind.reply = Response(status_code=307, headers={"location": location})
            assert (await gateway.http.get(f"{gateway.url}/x", headers=ANN)).headers["location"] == "/gw/search?a=1"


async def test_hop_by_hop():
    """Headers for one hop stop there, and Jaeger sets no cookie or CORS rule for the gateway's origin."""
    async with proxying() as (gateway, behind):
        stopped = {"x-hop": "1", "keep-alive": "5", "set-cookie": "a=b", "access-control-allow-origin": "*"}
        behind.reply = Response(b"x", headers={"connection": "X-Hop", "x-end": "1", **stopped})
        headers = {"connection": "accept-language", "accept-language": "de", "te": "trailers"}
        reply = await gateway.http.get(f"{gateway.url}/x", headers=headers)
    assert not {"accept-language", "te"} & set(behind.last.headers)
    assert not set(stopped) & set(reply.headers)
    assert reply.headers["x-end"] == "1"
    assert len(reply.headers.get_list("date")) == 1


async def test_compression():
    """A compressed reply passes as it is, and only to a client that takes it."""
    async with proxying() as (gateway, behind):
        packed = gzip.compress(b"spans" * 1000)
        behind.reply = Response(packed, headers={"content-encoding": "gzip"})
        reply = await gateway.http.get(f"{gateway.url}/api/x", headers={"accept-encoding": "gzip, br, zstd"})
        assert (reply.content, reply.num_bytes_downloaded) == (b"spans" * 1000, len(packed))
        await gateway.http.get(f"{gateway.url}/api/x", headers={"accept-encoding": "br"})
    assert [request.headers["accept-encoding"] for request in behind.requests] == ["gzip", "identity"]


async def test_assistant():
    """The page's aiAssistant follows the gateway's agent and the caller's scope, whatever Jaeger said."""

    async def page(gateway, behind, said, headers=None):
        packed = gzip.compress((PAGE % said).encode())
        behind.reply = HTMLResponse(packed, headers={"content-encoding": "gzip", "etag": "v1"})
        reply = await gateway.http.get(f"{gateway.url}/search", headers=headers)
        assert "etag" not in reply.headers
        return reply.text

    async with scripted_agent(None) as agent, proxying(ai={"agent_url": agent.url}, auth=AUTH) as both:
        assert await page(*both, "false", ANN) == PAGE % "true"
        assert await page(*both, "true", VIEWER) == PAGE % "false"
    async with proxying(ai={"agent_url": agent.url}) as both:
        assert await page(*both, "true") == PAGE % "false"


async def test_streams():
    """A reply is passed on as it arrives, and browsers that hold many open keep no tool call waiting."""

    async def endless():
        yield b"first"
        await trio.sleep_forever()

    async with proxying(jaeger={"timeout": "10m"}) as (gateway, behind), AsyncExitStack() as held:
        for _ in range(70):
            behind.reply = StreamingResponse(endless())
            reply = await held.enter_async_context(gateway.http.stream("GET", f"{gateway.url}/api/slow"))
            chunks = reply.aiter_raw()
            held.push_async_callback(chunks.aclose)
            assert await anext(chunks) == b"first"
        behind.reply = JSONResponse({"data": ["shop"], "services": ["shop"]})
        assert (await gateway.call("get_services"))["services"] == ["shop"]


async def test_failures():
    """A Jaeger that is down or silent is named in a 502 or 504. A reply that breaks off never looks whole."""

    async def broken(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"half", "more_body": True})

    async with running_gateway() as gateway:
        reply = await gateway.http.get(f"{gateway.url}/search")
        assert reply.status_code == 502
        assert "cannot be reached: connection refused" in reply.json()["error"]
    async with proxying(jaeger={"timeout": "100ms"}) as (gateway, behind):
        behind.reply = never_answering
        assert (await gateway.http.get(f"{gateway.url}/search")).status_code == 504
    async with proxying() as (gateway, behind):
        behind.reply = broken
        with pytest.raises(httpx2.RemoteProtocolError):
            await gateway.http.get(f"{gateway.url}/api/x")


async def test_off(tmp_path):
    """With proxy_ui off, or with trace files, nothing is passed on and `/` is the console."""
    files = [write_traces(tmp_path / "traces.json", otlp([span(1)]))]
    for settings in ({"jaeger": {"proxy_ui": False}}, {"traces": files}):
        async with proxying(auth=AUTH, **settings) as (gateway, behind):
            assert "console/main.js" in (await gateway.http.get(f"{gateway.url}/")).text
            for path in ("/search", "/api/services"):
                assert (await gateway.http.get(gateway.url + path, headers=ANN)).status_code == 404
            assert not behind.requests
