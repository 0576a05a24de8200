"""What the sign-in cookie opens: with its proof, and in the hands of another port of the host."""

import base64
import secrets
import subprocess
import time

import pytest
from starlette.responses import HTMLResponse

from tests.support.gateway import COMMAND, config_of, gateway_client, gateway_process, question, running_gateway
from tests.support.issuer import running_issuer
from tests.support.recorder import gateway_before, recording
from tests.support.sign_in import signed_in

TOKEN = "ann-secret"
AUTH = {"tokens": [{"name": "ann", "token": TOKEN, "scopes": ["telemetry", "chat", "inspect", "jaeger_ui", "metrics"]}]}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


async def status(gateway, path, headers, body=None):
    reply = await gateway.http.request("POST" if body else "GET", gateway.url + path, json=body, headers=headers)
    return reply.status_code


async def test_cookie_alone():
    """It shows neither the token nor the proof, and opens only Jaeger's page and files, which hold neither."""
    async with recording() as behind, gateway_before(behind, auth=AUTH, jaeger={"url": behind.url}) as gateway:
        cookie, proof = await signed_in(gateway, TOKEN)
        value = cookie["cookie"].partition("=")[2].strip('"')
        for path in ("/api/traces/1", "//api/services", "/API/services", "/%61pi/services", "/x/..;/api/services"):
            assert await status(gateway, path, cookie) == 401
        for path in ("/api/ai/traces/1", "/api/ai/gateways", "/metrics"):
            assert await status(gateway, path, cookie) == 401
        posts = {"/api/ai/chat": question(), "/api/ai/mcp/": LIST, "/api/ai/sign-in": LIST, "/search": LIST}
        for headers in (cookie, proof, {"authorization": f"Bearer {value}"}, {**cookie, "jaeger-ai-proof": value}):
            assert {await status(gateway, path, headers, body) for path, body in posts.items()} == {401}
        assert (await gateway.http.get(f"{gateway.url}/readyz", headers=cookie)).json().keys() == {"status"}
        assert not behind.requests

        behind.reply = HTMLResponse("<head></head>")
        page = await gateway.http.get(f"{gateway.url}/search", headers=cookie)
        assert "data-needs-proof" in page.text
        seen = str([value, page.text, page.headers, *map(base64.urlsafe_b64decode, value.split("."))])
        assert TOKEN not in seen
        assert proof["jaeger-ai-proof"] not in seen


async def test_with_its_proof(monkeypatch):
    """The two halves of one sign-in stand for the token, for twelve hours or until it is withdrawn."""
    async with running_gateway(auth=AUTH) as gateway:
        (cookie, proof), (_, other_proof) = [await signed_in(gateway, TOKEN) for _ in range(2)]
        assert await gateway.mcp(cookie | proof).list_tools()
        assert await status(gateway, "/metrics", cookie | other_proof) == 401
        assert await status(gateway, "/metrics", cookie | proof | {"origin": "http://127.0.0.1:1"}) == 403
        for broken in (b"", b".", b"\xff.\xff", TOKEN.encode()):
            assert await status(gateway, "/search", {"cookie": b"jaeger_ai_token=" + broken}) == 401
        with monkeypatch.context() as later:
            later.setattr(time, "time", lambda now=time.time: now() + 12 * 3600 + 60)
            assert await status(gateway, "/metrics", cookie | proof) == await status(gateway, "/search", cookie) == 401
        await gateway.service.reload(lambda: config_of(auth={"tokens": [{"name": "ann", "token": "rotated"}]}))
        assert await status(gateway, "/metrics", cookie | proof) == await status(gateway, "/search", cookie) == 401


async def test_long_jwt():
    """A JWT of 3,500 characters fits a cookie that scripts cannot read. A far longer one is refused in words."""
    async with running_issuer() as issuer, running_gateway(auth={"jwt": issuer.config}) as gateway:
        tokens = [issuer.token(groups=secrets.token_urlsafe(size)) for size in (1800, 4000)]
        fits, too_long = [
            await gateway.http.post(f"{gateway.url}/api/ai/sign-in", headers={"authorization": f"Bearer {token}"})
            for token in tokens
        ]
        assert len(tokens[0]) > 3400
        assert {"HttpOnly", "SameSite=lax"} <= set(fits.headers["set-cookie"].split("; "))
        assert await gateway.mcp({"jaeger-ai-proof": fits.json()["proof"]}).list_tools()
        assert "cannot hold" in too_long.json()["error"]


@pytest.mark.parametrize(("key", "page_status"), [("", 401), ("k" * 32, 200)])
async def test_replicas(key, page_status):
    """Another process takes a sign-in as it is. Only for Jaeger's page must the two share a key."""
    async with recording() as behind:
        settings = {"auth": {**AUTH, "cookie_key": key}, "jaeger": {"url": behind.url}}
        with gateway_process(**settings) as process:
            async with running_gateway(**settings) as first, gateway_client(process.url) as second:
                cookie, proof = await signed_in(first, TOKEN)
                assert await second.mcp(cookie | proof).list_tools()
                assert await status(second, "/api/services", cookie | proof) == 200
                assert await status(second, "/search", cookie) == page_status


@pytest.mark.parametrize(("key", "code", "words"), [("", 0, "auth.cookie_key"), ("short", 78, "32 characters")])
def test_check(tmp_path, key, code, words):
    """`check` tells what may be a replica to set a key, and refuses one that could be guessed."""
    path = tmp_path / "gateway.yaml"
    path.write_text(str({"public_url": "https://jaeger.example", "auth": {**AUTH, "cookie_key": key}}))
    checked = subprocess.run([COMMAND, "check", "--config", path], capture_output=True, text=True)
    assert checked.returncode == code
    assert words in checked.stdout + checked.stderr
