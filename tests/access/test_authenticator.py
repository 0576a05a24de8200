import time

import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from jaeger_ai_gateway.wire.mcp_client import HttpRefusal
from tests.support.gateway import chatting, config_of, running_gateway
from tests.support.issuer import running_issuer

TOKENS = {"tokens": [{"name": "ann", "token": "ann-token"}]}


async def caller_of(gateway, headers, http=None):
    """The caller's name, or the status of the refusal."""
    reply = await (http or gateway.http).post(f"{gateway.url}/api/ai/sign-in", headers=headers)
    gateway.http.cookies.clear()
    return reply.json()["caller"] if reply.is_success else reply.status_code


def bearer(token):
    return {"authorization": f"Bearer {token}"}


async def test_jwt():
    """A JWT passes only with the issuer's signature, issuer and audience, and before its expiry."""
    async with running_issuer() as issuer, running_gateway(auth={"jwt": issuer.config}) as gateway:
        assert await caller_of(gateway, bearer(issuer.token(aud=["other", "gateway"]))) == "ann"
        for token in (
            issuer.token(aud="other"),
            issuer.token(aud=None),
            issuer.token(iss="https://other.example"),
            issuer.token(exp=time.time() - 60),
            issuer.token(exp=None),
            issuer.token(nbf=time.time() + 60),
            issuer.token(sub=None),
            issuer.token(key=ec.generate_private_key(ec.SECP256R1())),
            issuer.token(key="k" * 32, algorithm="HS256"),
            issuer.token(algorithm="none"),
            "a.b.c",
        ):
            assert await caller_of(gateway, bearer(token)) == 401
        assert issuer.fetches == 1


async def test_key_rotation(mock_clock):
    """A new key is fetched when first seen, the old one then stops, and an outage of the issuer is no 401."""
    async with running_issuer() as issuer, running_gateway(auth={"jwt": issuer.config}) as gateway:
        gateway.http.headers["connection"] = "close"  # The clock's jumps would time an idle one out.
        old = bearer(issuer.token())
        assert await caller_of(gateway, old) == "ann"
        issuer.rotate()
        mock_clock.jump(2)
        assert await caller_of(gateway, bearer(issuer.token())) == "ann"
        assert [await caller_of(gateway, old) for _ in range(5)] == [401] * 5
        assert issuer.fetches == 2

        current, issuer.is_down = bearer(issuer.token()), True
        mock_clock.jump(400)
        assert await caller_of(gateway, current) == "ann"
        mock_clock.jump(3600)
        assert await caller_of(gateway, current) == 503


async def test_proxy_header():
    """The identity header is believed only from a listed address, and only if there is one of it."""
    async with running_gateway(auth={"proxy": {"header": "X-User", "addresses": ["127.0.0.2"]}}) as gateway:
        assert await caller_of(gateway, {"x-user": "ann", "x-forwarded-for": "127.0.0.2"}) == 401
        async with httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(local_address="127.0.0.2")) as proxy:
            assert await caller_of(gateway, {"x-user": "ann"}, proxy) == "ann"
            assert await caller_of(gateway, [("x-user", "admin"), ("x-user", "ann")], proxy) == 401
            assert await caller_of(gateway, {}, proxy) == 401


async def test_turn_secret():
    """With auth on, a turn's route takes only the secret that was announced with it."""

    async def script(session):
        assert await session.mcp().list_tools()
        for wrong in ("", "Bearer ann-token", "Bearer x"):
            with pytest.raises(HttpRefusal, match="401"):
                await session.mcp(Authorization=wrong).list_tools()

    async with chatting(script, auth=TOKENS) as (gateway, agent):
        for _ in range(2):
            assert (await gateway.chat(headers=bearer("ann-token")))[-1]["type"] == "RUN_FINISHED"
    assert agent.sessions[0].servers[0]["headers"] != agent.sessions[1].servers[0]["headers"]


async def test_reload():
    """A reload withdraws a token at once."""
    async with running_gateway(auth=TOKENS) as gateway:
        await gateway.service.reload(lambda: config_of(auth={"tokens": [{"name": "bob", "token": "bob-token"}]}))
        assert [await caller_of(gateway, bearer(token)) for token in ("ann-token", "bob-token")] == [401, "bob"]
