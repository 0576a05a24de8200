from dataclasses import replace
from functools import partial

import pytest
from starlette.responses import JSONResponse

from jaeger_ai_gateway.wire.mcp_client import HttpRefusal
from tests.support.gateway import chatting, running_gateway, text_of
from tests.support.issuer import running_issuer
from tests.support.jaeger import run_jaeger
from tests.support.programs import free_port, is_listening, wait_until
from tests.support.servers import answering, serving
from tests.support.spans import otlp, span

TENANCY = {"enabled": True, "header": "x-tenant", "tenants": ["acme", "zeta"]}
TRACE = "7".zfill(32)


@pytest.fixture(scope="module")
def settings():
    """A real Jaeger in which both tenants have a trace with the same id."""
    storage, ports = f"127.0.0.1:{free_port()}", {tenant: free_port() for tenant in TENANCY["tenants"]}

    tenancy = {key.title(): value for key, value in TENANCY.items()}  # As 2.12 spells the keys.

    def with_a_receiver_for_each_tenant(config):
        # Only the remote storage API takes a tenant with the spans.
        config["extensions"]["remote_storage"] = {"endpoint": storage, "storage": "store", "multi_tenancy": tenancy}
        config["service"]["extensions"].append("remote_storage")
        for tenant, port in ports.items():
            name, exporter = f"otlp/{tenant}", {"endpoint": storage, "headers": {"x-tenant": tenant}}
            config["receivers"][name] = {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}
            config["exporters"][name] = {**exporter, "tls": {"insecure": True}, "sending_queue": {"enabled": False}}
            config["service"]["pipelines"][f"traces/{tenant}"] = {"receivers": [name], "exporters": [name]}

    with run_jaeger(query={"multi_tenancy": tenancy}, amend=with_a_receiver_for_each_tenant) as jaeger:
        for tenant, port in ports.items():
            wait_until(partial(is_listening, port), "a receiver")
            replace(jaeger, ingest_url=f"http://127.0.0.1:{port}").send(otlp([span(1, service=f"{tenant}-web")], TRACE))
        yield {"jaeger": {"url": jaeger.url}, "multi_tenancy": TENANCY}


async def visible(client):
    """The services that a client sees in a list, a search and the trace; or the status of its refusal."""
    try:
        calls = ("get_services", {}), ("search_traces", {}), ("get_trace_topology", {"trace_id": TRACE})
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
            "tokens": [{"name": "ann", "token": "ann", "tenants": ["acme"]}],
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
            ]:
                assert await visible(gateway.mcp({"authorization": f"Bearer {token}", **headers})) == expected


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
