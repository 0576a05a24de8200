import itertools

import httpx2
import pytest
import trio.testing
from starlette.responses import Response

from jaeger_ai_gateway.daemon.base_url import choose_base_url
from jaeger_ai_gateway.parsing.addresses import parse_address
from tests.support.daemon import eventually
from tests.support.gateway import config_of, running_gateway
from tests.support.programs import free_port
from tests.support.servers import answering, serving


class Names(trio.abc.HostnameResolver):
    """Stands in for DNS. No address that it gives is ever dialled."""

    async def getaddrinfo(self, host, port, *_):
        if host == b"slow":
            await trio.sleep_forever()
        addresses = {b"localhost": ["::1"], b"alias": ["127.0.0.1"], b"both": ["127.0.0.1", "192.0.2.1"]}[host]
        return [(0, 0, 0, "", (address, 0)) for address in addresses]

    async def getnameinfo(self, *_):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("listen", "agent", "expected"),
    [
        ("127.0.0.1:9", "localhost", "http://127.0.0.1:9/base"),
        ("[::1]:9", "alias", "http://[::1]:9/base"),
        ("alias:9", "127.0.0.2", "http://alias:9/base"),
        (":9", "[::1]", "http://localhost:9/base"),
        ("[::]:9", "localhost", "http://localhost:9/base"),
        ("192.0.2.1:9", "localhost", ""),
        ("127.0.0.1:9", "192.0.2.1", ""),
        ("127.0.0.1:9", "both", ""),
        ("127.0.0.1:9", "slow", ""),
    ],
)
async def test_inference(autojump_clock, listen, agent, expected):
    """A URL is inferred only when agent and listener are both on loopback. Names are resolved, within 2 s."""
    trio.socket.set_custom_hostname_resolver(Names())
    config = config_of(listen=listen, auth="none", base_path="/base", ai={"agent_url": f"ws://{agent}:1"})
    base = await choose_base_url(config, parse_address(listen))
    assert (base.url, "ai.mcp.base_url" in base.problem) == (expected, not expected)
    assert trio.current_time() <= 2


@pytest.mark.parametrize("given", ["https://gateway.example", "https://gateway.example/base/"])
async def test_explicit(given):
    """An explicit URL wins, with or without the base path."""
    config = config_of(base_path="/base", ai={"agent_url": "ws://agent.example", "mcp": {"base_url": given}})
    assert (await choose_base_url(config, config.listen)).url == "https://gateway.example/base"


def announcing(url, **mcp):
    return {"agent_url": f"ws://127.0.0.1:{free_port()}", "mcp": {"base_url": url, **mcp}}


async def base_url_leg(gateway):
    reply = await gateway.http.get(f"{gateway.url}/readyz")
    return reply.status_code, reply.json()["legs"]["base_url"]


async def test_jaeger_is_not_the_gateway(jaeger, logs):
    """A 200 from Jaeger fails the probe and readiness, with a remedy. `probe: false` takes the URL on trust."""
    async with running_gateway(jaeger={"url": jaeger.url}, ai=announcing(jaeger.url)) as gateway:
        status, leg = await base_url_leg(gateway)
    assert (status, leg["state"]) == (503, "failing")
    assert any("not this gateway" in entry.get("detail", "") and "ai.mcp.base_url" in entry["remedy"] for entry in logs)
    async with running_gateway(jaeger={"url": jaeger.url}, ai=announcing(jaeger.url, probe=False)) as gateway:
        assert (await base_url_leg(gateway))[0] == 200


async def test_balancer(mock_clock):
    """One answer from another replica fails the probe, and stands until a reload although later ones are ours."""
    mock_clock.rate = 1
    own_port = free_port()
    async with running_gateway() as other:
        own = f"http://127.0.0.1:{own_port}"
        targets = itertools.chain([own] * 4, [other.url], itertools.repeat(own))

        async def balance(request):
            async with httpx2.AsyncClient() as http:
                return Response((await http.get(f"{next(targets)}{request.url.path}?{request.url.query}")).content)

        async with (
            serving(answering(balance)) as url,
            running_gateway(listen=f"127.0.0.1:{own_port}", ai=announcing(url)) as gateway,
        ):
            assert "another replica" in (await base_url_leg(gateway))[1]["detail"]
            mock_clock.jump(20)
            await trio.testing.wait_all_tasks_blocked(0.2)
            assert (await base_url_leg(gateway))[1]["state"] == "failing"
            config = gateway.service.gateway.generation.config
            await gateway.service.reload(lambda: config)
            assert (await base_url_leg(gateway))[1]["state"] == "ok"


async def test_overload(mock_clock):
    """A URL that has been proved stays announced while the gateway is too busy to answer its own probe."""
    async with running_gateway(ai=announcing(""), limits={"connections": 3, "request_timeout": "1h"}) as gateway:
        health = gateway.service.gateway.generation.health
        clients = [await trio.open_tcp_stream(*gateway.service.address) for _ in range(3)]
        await trio.testing.wait_all_tasks_blocked(0.1)
        mock_clock.jump(30)
        await eventually(lambda: health.legs["base_url"].state == "failing", "the next probe")
        assert (await health.base_url()).url == gateway.url
        for client in clients:
            await client.aclose()
