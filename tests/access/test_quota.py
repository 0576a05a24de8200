from contextlib import ExitStack
from functools import partial

import pytest
import trio
from starlette.responses import JSONResponse

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.access.quota import OverLimit, Quota
from jaeger_ai_gateway.config.limits import CallerLimits, Limits
from jaeger_ai_gateway.sources.budget import MAX_IN_FLIGHT_PER_CALLER
from tests.support.gateway import chatting, question, running_gateway
from tests.support.servers import answering, serving

ANN, BOB = Caller(name="ann", method="token"), Caller(name="bob", method="token")
LIMITS = Limits(concurrent_calls=5, per_caller=CallerLimits(calls_per_minute=6, concurrent_calls=2))


async def test_rate(autojump_clock):
    """A caller may use a minute's calls at once. The refusal says when to retry, and that is right."""
    quota = Quota("calls")

    def call(caller):
        with quota.slot(caller, LIMITS):
            pass

    for _ in range(6):
        call(ANN)
    with pytest.raises(OverLimit, match="6 calls a minute; retry in 10s"):
        call(ANN)
    call(BOB)
    await trio.sleep(10)
    call(ANN)
    with pytest.raises(OverLimit):
        call(ANN)


async def test_concurrency():
    """One caller at its cap leaves room for others, and the anonymous caller meets only the global cap."""
    quota = Quota("calls")
    with ExitStack() as running:
        for caller in (ANN, ANN, BOB, Caller(), Caller()):
            running.enter_context(quota.slot(caller, LIMITS))
            if quota.running == 2:
                with pytest.raises(OverLimit, match="your limit of 2"):
                    running.enter_context(quota.slot(ANN, LIMITS))
        with pytest.raises(OverLimit, match="gateway is at its limit of 5"):
            running.enter_context(quota.slot(Caller(), LIMITS))
    assert quota.running == 0


async def test_over_http():
    """A turn over the limit gets 429 with Retry-After, a call gets a tool error, and a reload resets neither."""

    async def waits(session):
        if session.prompt == ["wait"]:
            await session.cancelled.wait()

    auth = {"tokens": [{"name": name, "token": name} for name in ("ann", "bob")]}
    ann, bob = ({"authorization": f"Bearer {name}"} for name in ("ann", "bob"))
    limits = {"per_caller": {"concurrent_turns": 1, "calls_per_minute": 1}}
    async with chatting(waits, auth=auth, limits=limits) as (gateway, _), gateway.turn(question("wait"), ann):
        await gateway.call("read_skill", ann, path="SKILL.md")
        config = gateway.service.gateway.generation.config
        await gateway.service.reload(lambda: config)
        refused = await gateway.http.post(f"{gateway.url}/api/ai/chat", json=question(), headers=ann)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert "retry in" in (await gateway.failure("read_skill", ann, path="SKILL.md"))["error"]
        assert (await gateway.chat(question(), bob))[-1]["type"] == "RUN_FINISHED"
        await gateway.call("read_skill", bob, path="SKILL.md")


async def test_refused_calls_count():
    """A call to a tool that is unknown uses up the rate too."""
    auth = {"tokens": [{"name": "ann", "token": "ann"}]}
    async with running_gateway(auth=auth, limits={"per_caller": {"calls_per_minute": 2}}) as gateway:
        failures = [await gateway.failure(name, {"authorization": "Bearer ann"}) for name in ["nothing"] * 4]
    assert [each["error_type"] for each in failures] == ["not_found", "not_found", "rate_limited", "rate_limited"]


async def test_slow_calls_hold_up_nobody():
    """While one caller has all its calls waiting on Jaeger, another's is answered."""
    waiting, all_waiting = [], trio.Event()

    async def respond(request):
        if "/traces/0" in request.url.path:
            waiting.append(request)
            if len(waiting) == MAX_IN_FLIGHT_PER_CALLER:
                all_waiting.set()
            await trio.sleep_forever()
        return JSONResponse({})

    auth = {"tokens": [{"name": name, "token": name} for name in ("ann", "bob")]}
    async with (
        serving(answering(respond)) as url,
        running_gateway(auth=auth, jaeger={"url": url, "timeout": "1h"}) as gateway,
    ):
        async with trio.open_nursery() as nursery:
            for number in range(1, CallerLimits().concurrent_calls + 1):
                nursery.start_soon(
                    partial(gateway.call, "get_trace_errors", {"authorization": "Bearer ann"}, trace_id=number)
                )
            await all_waiting.wait()
            await gateway.call("get_span_names", {"authorization": "Bearer bob"}, service_name="a")
            nursery.cancel_scope.cancel()
