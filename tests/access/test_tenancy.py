import re

import pytest
from starlette.responses import JSONResponse

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.wire.mcp_client import HttpRefusal
from tests.support.gateway import chatting, config_of, running_gateway, text_of
from tests.support.issuer import running_issuer
from tests.support.jaeger import TENANCY, TENANTS_TRACE, run_tenant_jaeger
from tests.support.servers import answering, serving


@pytest.fixture(scope="module")
def settings():
    with run_tenant_jaeger() as jaeger:
        yield {"jaeger": {"url": jaeger.url}, "multi_tenancy": TENANCY}


async def visible(client):
    """The services that a client sees in a list, a search and the trace; or the status of its refusal."""
    try:
        calls = ("get_services", {}), ("search_traces", {}), ("get_trace_topology", {"trace_id": TENANTS_TRACE})
        services, found, trace = [(await client.call_tool(*call))["structuredContent"] for call in calls]
    except HttpRefusal as refusal:
        return refusal.status
    return {*services["services"], *(row["root_service"] for row in found["traces"]), trace["spans"][0]["service"]}


async def test_tenants(settings):
    """Each tenant sees its own data, also from the cache. A missing or unknown tenant gets 401, as in Jaeger."""
    async with running_gateway(**settings) as gateway:
        assert (await gateway.http.get(f"{gateway.url}/readyz")).status_code == 200
        for tenant in ("acme", "zeta", "acme"):
            assert await visible(gateway.mcp({"x-tenant": tenant})) == {f"{tenant}-web"}
        assert await visible(gateway.mcp()) == await visible(gateway.mcp({"x-tenant": "other"})) == 401


async def test_bound_identities(settings):
    """An identity acts only in its own tenants, and need not name its only one."""
    async with running_issuer() as issuer:
        auth = {
            "tokens": [
                {"name": "ann", "token": "ann", "tenants": ["acme"]},
                {"name": "root", "token": "root", "tenants": ["*"]},
            ],
            "jwt": {**issuer.config, "tenants_claim": "orgs"},
        }
        async with running_gateway(
            auth=auth, **settings, header_forwarding=[{"http_name": "x-other", "http_outbound_name": "x-tenant"}]
        ) as gateway:
            for token, headers, expected in [
                ("ann", {}, {"acme-web"}),
                ("ann", {"x-other": "zeta"}, {"acme-web"}),
                ("ann", {"x-tenant": "zeta"}, 403),
                (issuer.token(orgs=["zeta", "acme"]), {"x-tenant": "zeta"}, {"zeta-web"}),
                (issuer.token(orgs="zeta"), {"x-tenant": "acme"}, 403),
                (issuer.token(), {"x-tenant": "acme"}, 403),
                (issuer.token(orgs=[]), {}, 403),
                (issuer.token(orgs=["*"]), {"x-tenant": "acme"}, {"acme-web"}),
                ("root", {"x-tenant": "zeta"}, {"zeta-web"}),
                ("root", {"x-tenant": "other"}, 403),
                ("root", {}, 403),
            ]:
                assert await visible(gateway.mcp({"authorization": f"Bearer {token}", **headers})) == expected


@pytest.mark.parametrize("tenants", [{}, {"tenants": []}])
@pytest.mark.parametrize(
    ("key", "auth"),
    [
        ("auth.tokens[0]", lambda more: {"tokens": [{"name": "ann", "token": "ann", **more}]}),
        ("auth.proxy", lambda more: {"proxy": {"header": "x-user", "addresses": ["127.0.0.1"], **more}}),
        ("auth.jwt", lambda more: {"jwt": {"issuer": "i", "audience": "a", "jwks_url": "http://127.0.0.1/", **more}}),
    ],
)
def test_unbound_entry(key, auth, tenants):
    """With tenancy on, an entry that names no tenant is refused, with what to write."""
    with pytest.raises(InvalidInput, match=rf"{re.escape(key)}: no tenant .* `tenants: \[\"\*\"\]`"):
        config_of(auth=auth(tenants), multi_tenancy=TENANCY)
    assert config_of(auth=auth({"tenants": ["*"]}), multi_tenancy=TENANCY).required_auth


async def test_metrics_need_no_tenant(settings):
    """A token that is only for metrics names no tenant, and gets into none."""
    auth = {"tokens": [{"name": "scraper", "token": "scraper", "scopes": ["metrics"]}]}
    headers = {"authorization": "Bearer scraper", "x-tenant": "acme"}
    async with running_gateway(auth=auth, **settings) as gateway:
        assert (await gateway.http.get(f"{gateway.url}/metrics", headers=headers)).status_code == 200
        with pytest.raises(HttpRefusal, match="bound to no tenant"):
            await gateway.mcp(headers).list_tools()


def test_bare_caller():
    """A caller that was given nothing may do nothing, and no scope stands for all."""
    assert not Caller().may(["telemetry"])
    assert not Caller().may_act_in("acme")
    assert not Caller(scopes=frozenset("*")).may(["telemetry"])


async def test_in_a_turn(settings):
    """A turn's calls run in the turn's tenant, whatever header they bring."""

    async def script(session):
        for headers in ({}, {"x-tenant": "zeta"}):
            await session.say(f"{await visible(session.mcp(**headers))}")

    async with chatting(script, **settings) as (gateway, _):
        assert text_of(await gateway.chat(headers={"x-tenant": "acme"})) == "{'acme-web'}" * 2


@pytest.mark.parametrize("is_on", [True, False])
async def test_forwarding(is_on):
    """Jaeger gets the token and listed headers of the caller who opened the turn, and only if that is turned on."""

    async def echo(request):
        seen = [
            f"{name}={request.headers[name]}"
            for name in ("authorization", "x-remote", "x-user", "cookie")
            if name in request.headers
        ]
        return JSONResponse({"services": seen}, headers={"set-cookie": "session=of-the-last-caller"})

    async def script(session):
        result = await session.mcp(**{"authorization": "Bearer agents", "x-user": "agent"}).call_tool(
            "get_services", {}
        )
        await session.say(" ".join(result["structuredContent"]["services"]))

    forwarding = {
        "bearer_token_propagation": True,
        "header_forwarding": [{"http_name": "X-User", "http_outbound_name": "X-Remote"}],
    }
    async with (
        serving(answering(echo)) as url,
        chatting(script, jaeger={"url": url}, redaction={"enabled": False}, **forwarding if is_on else {}) as (
            gateway,
            _,
        ),
    ):
        for name in ("ann", "bob"):
            events = await gateway.chat(headers={"authorization": f"Bearer {name}", "x-user": name})
            assert text_of(events) == (f"authorization=Bearer {name} x-remote={name}" if is_on else "")
