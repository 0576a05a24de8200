"""Signing in from an IDE, with the mcp SDK's own OAuth client."""

import re
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
import trio
from mcp.client.oauth import BrowserAuth

from tests.support.external import external_server
from tests.support.gateway import running_gateway
from tests.support.issuer import running_issuer
from tests.support.spans import otlp, span, write_traces

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
APPLICATION = "6f1c2a3e-0000-4000-8000-5d7b9c1e2f30"
# The gateway's settings, the scope that the issuer must be asked for, and the claims that it then writes.
ISSUERS = {
    "resource as audience": ({"audience": None}, "telemetry", lambda resource: {"aud": resource, "scope": "telemetry"}),
    "keycloak": ({}, "telemetry", lambda _: {"aud": ["gateway", "account"], "scope": "profile telemetry email"}),
    "keycloak roles": (
        {"scopes_claim": ["realm_access.roles", "resource_access.jaeger.ai.roles"]},
        "telemetry",
        lambda _: {"realm_access": {"roles": ["offline"]}, "resource_access": {"jaeger.ai": {"roles": ["telemetry"]}}},
    ),
    "okta": (
        {"audience": "api://default", "scope_prefix": "jaeger."},
        "jaeger.telemetry",
        lambda _: {"aud": "api://default", "scp": ["jaeger.telemetry"]},
    ),
    "entra": (
        {"audience": [APPLICATION, "api://jaeger"], "scope_prefix": "api://jaeger/"},
        "api://jaeger/telemetry",
        lambda _: {"aud": APPLICATION, "scp": "telemetry"},
    ),
}


@pytest.fixture
def traces(tmp_path):
    return [write_traces(tmp_path / "shop.json", otlp([span(1, service="shop")]))]


@asynccontextmanager
async def ide(url):
    async def browse(address):
        async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get(address)

    async def open_url(address):
        nursery.start_soon(browse, address)

    async with trio.open_nursery() as nursery, mcp.Client(url, auth=BrowserAuth("IDE", open_url=open_url)) as client:
        yield client


async def list_tools(gateway, token="", path="/api/ai/mcp", **headers):
    headers |= {"accept": "application/json", **({"authorization": f"Bearer {token}"} if token else {})}
    return await gateway.http.post(gateway.url + path, json=LIST, headers=headers)


def challenge_of(reply):
    return dict(re.findall(r'(\w+)="([^"]*)"', reply.headers["www-authenticate"]))


@pytest.mark.parametrize("path", ["/api/ai/mcp", "/api/ai/mcp/"])
@pytest.mark.parametrize("style", ISSUERS)
async def test_whole_flow(traces, style, path):
    """Given only the URL, a client finds the issuer, asks for that very URL and one scope, and calls a tool."""
    settings, scope, claims = ISSUERS[style]
    async with (
        running_issuer() as issuer,
        running_gateway(auth={"jwt": issuer.config | settings}, base_path="/gw", traces=traces) as gateway,
    ):
        issuer.claims_for = lambda scopes, resource: claims(resource)
        async with ide(gateway.url + path) as client:
            assert (await client.call_tool("get_services", {})).structured_content["services"] == ["shop"]
    assert [(each["resource"], each["scope"]) for each in issuer.authorizations] == [(gateway.url + path, scope)]


async def test_step_up(traces):
    """A call that needs another scope makes the client ask for it, and then runs once."""
    async with running_issuer() as issuer, external_server() as wiki:
        servers = {"wiki": {"url": wiki.url, "tools": {"delete": {"scopes": ["operate"]}}}}
        async with (
            running_gateway(auth={"jwt": issuer.config}, external_servers=servers, traces=traces) as gateway,
            ide(f"{gateway.url}/api/ai/mcp") as client,
        ):
            assert not (await client.call_tool("wiki__delete", {})).is_error
    assert [set(each["scope"].split()) for each in issuer.authorizations] == [{"telemetry"}, {"telemetry", "operate"}]
    assert len(wiki.calls) == 1


@pytest.mark.parametrize("path", ["/api/ai/mcp", "/api/ai/mcp/"])
async def test_metadata(path):
    """The resource is the URL as typed, whether a client follows the challenge or the convention."""
    async with running_issuer() as issuer, running_gateway(auth={"jwt": issuer.config}, base_path="/gw") as gateway:
        announced = challenge_of(await list_tools(gateway, path=path))["resource_metadata"]
        for url in (announced, gateway.url.replace("/gw", f"/.well-known/oauth-protected-resource/gw{path}")):
            metadata = (await gateway.http.get(url)).json()
            assert (metadata["resource"], metadata["scopes_supported"]) == (gateway.url + path, ["telemetry"])


@pytest.mark.parametrize(
    ("settings", "claims", "asked"),
    [
        ({}, {"scope": "openid chat *"}, "telemetry"),
        ({}, {"scope": None, "roles": ["telemetry"], "realm_access": {"roles": ["telemetry"]}}, "telemetry"),
        ({"scopes_claim": "roles"}, {"scope": "telemetry"}, "telemetry"),
        ({"scope_prefix": "jaeger."}, {"scope": "telemetry"}, "jaeger.telemetry"),
        ({"scope_prefix": "api://jaeger/"}, {"scope": "api://other/telemetry"}, "api://jaeger/telemetry"),
    ],
)
async def test_too_few_scopes(settings, claims, asked):
    """Only the named claims and prefix count. A caller who may use no tool is told the scope, not an empty list."""
    async with running_issuer() as issuer, running_gateway(auth={"jwt": issuer.config | settings}) as gateway:
        reply = await list_tools(gateway, issuer.token(**claims))
    assert reply.status_code == 403
    assert challenge_of(reply).items() >= {"error": "insufficient_scope", "scope": asked}.items()


@pytest.mark.parametrize("public_url", ["", "https://jaeger.example"])
async def test_another_gateways_token(public_url):
    """A token for another URL is refused, even if the Host header names that URL."""
    async with running_issuer() as issuer:
        auth = {"jwt": issuer.config | {"audience": None}}
        async with running_gateway(auth=auth, public_url=public_url) as gateway:
            own = issuer.token(aud=f"{public_url or gateway.url}/api/ai/mcp")
            assert (await list_tools(gateway, own)).status_code == 200
            other = issuer.token(aud="http://localhost:1/api/ai/mcp")
            assert (await list_tools(gateway, other, host="localhost:1")).status_code == 401
