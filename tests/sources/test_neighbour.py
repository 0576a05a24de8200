"""How the gateway treats Jaeger: it retries, waits when told to, and keeps within its budget."""

import random
from email.utils import formatdate

import httpx2
import pytest
import trio
from starlette.responses import JSONResponse, PlainTextResponse

from jaeger_ai_gateway.parsing.times import format_instant, now_us
from jaeger_ai_gateway.sources.budget import MAX_REQUESTS_IN_FLIGHT
from jaeger_ai_gateway.sources.jaeger.http import JaegerHttp
from jaeger_ai_gateway.sources.source import SourceError
from jaeger_ai_gateway.traces.masking import Masker
from tests.support.gateway import config_of, running_gateway
from tests.support.jaeger import run_jaeger
from tests.support.proxy import proxying
from tests.support.servers import answering, serving
from tests.support.stores import run_store
from tests.support.traffic import MINUTE_US, Shop, ingest


@pytest.fixture(scope="module")
def shop():
    with run_store("memory") as jaeger:
        ingest(jaeger, Shop(5).requests(3000, now_us() - 30 * MINUTE_US, 29 * MINUTE_US))
        yield jaeger


async def test_bad_gateway(shop):
    """One reply in ten is a 502, and the answer is whole all the same."""
    rng = random.Random(0)
    async with proxying(shop.url) as proxy, running_gateway(jaeger={"url": proxy.url}) as gateway:
        proxy.interfere = lambda _: PlainTextResponse("Bad Gateway", 502) if rng.random() < 0.1 else None
        result = await gateway.call("get_span_statistics")
    assert (result["sample"]["trace_count"], result["sample"]["complete"]) == (3000, True)


async def test_in_flight(shop):
    """Many different calls at once keep within one bound for the process."""
    async with proxying(shop.url) as proxy, running_gateway(jaeger={"url": proxy.url}) as gateway:
        async with trio.open_nursery() as nursery:
            for minutes in range(2, 14):
                nursery.start_soon(lambda m=minutes: gateway.call("get_span_statistics", start_time=f"-{m}m"))
    assert 1 < proxy.most_in_flight <= MAX_REQUESTS_IN_FLIGHT


async def test_read_once(shop):
    """Equal calls at once, another grouping, another tool and a later page all use the first call's traces."""
    async with proxying(shop.url) as proxy, running_gateway(jaeger={"url": proxy.url}) as gateway:
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(lambda: gateway.call("find_spans", service_name="cart", limit=5))
        fetches = proxy.fetches.total()
        await gateway.call("get_span_statistics", service_name="cart", group_by="span_kind")
        await gateway.call("find_spans", service_name="cart", offset=5)
    assert proxy.fetches.total() == fetches < 1.5 * len(proxy.fetches)


async def test_low_search_depth():
    """A store that takes only small limits is read in smaller parts."""
    with run_jaeger(storage={"memory": {"max_traces": 300}}) as jaeger:
        jaeger.flush = lambda: None
        ingest(jaeger, Shop(5).requests(290, now_us() - 2 * MINUTE_US, MINUTE_US))
        async with running_gateway(jaeger={"url": jaeger.url}) as gateway:
            result = await gateway.call("get_span_statistics", end_time=format_instant(now_us()))
    assert (result["sample"]["trace_count"], result["sample"]["complete"]) == (290, True)


def scripted(*replies):
    """A Jaeger that gives these replies and then succeeds, and the virtual times at which it was asked."""
    times, pending = [], list(replies)

    def respond(request):
        times.append(trio.current_time())
        return pending.pop(0) if pending else httpx2.Response(200, json={"data": []})

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    return JaegerHttp(client, config_of().jaeger, Masker(), 10**6), times


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after(autojump_clock, as_date):
    """`Retry-After` holds for every request with the same credentials, and not only the one that got it."""
    wait = formatdate(now_us() / 10**6 + 9, usegmt=True) if as_date else "7"
    http, times = scripted(httpx2.Response(429, headers={"retry-after": wait}))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(http.get, "/api/services")
        await trio.sleep(1)
        nursery.start_soon(http.get, "/api/services")
    assert len(times) == 3 and min(times[1:]) >= 7


async def test_long_retry_after(autojump_clock):
    """A wait longer than the timeout is an error at once, and Jaeger is left alone."""
    http, times = scripted(httpx2.Response(503, headers={"retry-after": "120"}))
    for _ in range(2):
        with pytest.raises(SourceError, match="Retry-After"):
            await http.get("/api/services")
    assert len(times) == 1


async def test_backoff(autojump_clock):
    """The waits grow, the attempts end, and a refusal that will not pass is not tried again."""
    http, times = scripted(*(httpx2.Response(502) for _ in range(5)), httpx2.Response(401))
    with pytest.raises(SourceError, match="502"):
        await http.get("/api/services")
    assert len(times) == 5 and times[4] - times[3] > 4 * (times[1] - times[0]) > 0
    with pytest.raises(SourceError, match="401"):
        await http.get("/api/services")
    assert len(times) == 6


@pytest.mark.parametrize(
    "response",
    [
        JSONResponse({"error": "login required"}),
        JSONResponse({"data": None, "error": "login required"}),
        JSONResponse({"status": "ok", "redirect": "/login"}),
        PlainTextResponse("<html>Sign in</html>"),
        PlainTextResponse("", 302, {"location": "/login"}),
    ],
)
async def test_not_jaeger(response):
    """A proxy's own answer is an error that names the likely cause, and fails readiness."""

    async def respond(request):
        return response

    async with serving(answering(respond)) as url, running_gateway(jaeger={"url": url}) as gateway:
        for tool in ("get_services", "search_traces", "get_service_dependencies", "find_root_cause"):
            assert "sign-in" in (await gateway.failure(tool))["error"]
        assert (await gateway.http.get(f"{gateway.url}/readyz")).status_code == 503
