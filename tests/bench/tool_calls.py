"""What one call costs: small ones, external ones, searches, and doing nothing."""

import statistics
import sys
import time
from contextlib import contextmanager
from functools import partial

from tests.bench.measure import (
    HANDSHAKE,
    STATELESS,
    Http,
    Mcp,
    cpu_seconds,
    heading,
    ms,
    percentile,
    resident_mb,
    row,
    timed,
)
from tests.bench.shapes import shaped_trace
from tests.support.gateway import gateway_process
from tests.support.jaeger import run_jaeger
from tests.support.programs import REPOSITORY, free_port, running
from tests.support.spans import otlp, span


@contextmanager
def _floor_server(*flags):
    port = free_port()
    with running([sys.executable, "-m", "tests.bench.floor_server", port, *flags], port, cwd=REPOSITORY) as process:
        process.url = f"http://127.0.0.1:{port}/mcp"
        yield process


def small_calls(_):
    heading("Small calls")
    with run_jaeger() as jaeger, gateway_process(jaeger={"url": jaeger.url}) as gateway, _floor_server() as floor:
        jaeger.send(otlp([span(1)]))
        for revision in (STATELESS, HANDSHAKE):
            clients = {gateway: Mcp(f"{gateway.url}/api/ai/mcp/", revision), floor: Mcp(floor.url, revision)}
            used = {gateway: [], floor: []}
            for _ in range(7):
                for process, client in clients.items():
                    before = cpu_seconds(process)
                    for _ in range(500):
                        client.call("get_services")
                    used[process].append((cpu_seconds(process) - before) / 500)
            ours, bare = (statistics.median(used[process]) for process in (gateway, floor))
            row(f"CPU of a cached call, {revision}", ms(ours), f"bare SDK {ms(bare)}", ours / bare, at_most=1.25)


def external_calls(_):
    heading("External calls")
    for revision, flags in ((STATELESS, ()), (HANDSHAKE, ("stateful",))):
        with _floor_server(*flags) as server:
            servers = {"other": {"url": server.url, "tools": {"get_services": None}}}
            with gateway_process(external_servers=servers) as gateway:
                time.sleep(1)
                direct, routed = Mcp(server.url, revision), Mcp(f"{gateway.url}/api/ai/mcp/", STATELESS)
                pairs = [
                    (timed(direct.call, "get_services"), timed(routed.call, "other__get_services")) for _ in range(2000)
                ]
        alone, through = (percentile(times[100:], 0.99) for times in zip(*pairs, strict=True))
        work = f"Added at p99, {'stateful server' if flags else 'stateless server'}"
        row(work, ms(through), f"directly {ms(alone)}", (through - alone) * 1000, at_most=5, unit=" ms")


def searches(options):
    heading("Search, depth 100, traces of 50 spans")
    for binary in filter(None, ["2.12", options.newer_jaeger]):
        with (
            run_jaeger(binary=None if binary == "2.12" else binary) as jaeger,
            gateway_process(jaeger={"url": jaeger.url}) as gateway,
        ):
            first_ns = time.time_ns() - 600 * 10**9
            for seed in range(300):
                jaeger.send(shaped_trace(50, seed=seed, start_ns=first_ns + seed * 10**9))
            window = "query.startTimeMin=2020-01-01T00:00:00Z&query.startTimeMax=2100-01-01T00:00:00Z"
            v3 = f"/api/v3/traces?query.serviceName=svc-0&query.searchDepth=100&{window}"
            api, query = ("classic", "/api/traces?service=svc-0&limit=100") if binary == "2.12" else ("v3", v3)
            bare = partial(Http(jaeger.url).get, query)
            ours = partial(
                Mcp(f"{gateway.url}/api/ai/mcp/").call, "search_traces", service_name="svc-0", search_depth=100
            )
            floor, took = map(statistics.median, zip(*((timed(bare), timed(ours)) for _ in range(41)), strict=True))
        row(
            f"`search_traces`, {api} API",
            ms(took),
            f"bare query {ms(floor)}",
            took / floor,
            at_most=1.3 + 0.005 / floor,
        )


def idle(_):
    heading("Idle")
    with (
        run_jaeger() as jaeger,
        gateway_process(jaeger={"url": jaeger.url}, ai={"agent_url": f"ws://127.0.0.1:{free_port()}"}) as gateway,
    ):
        Mcp(f"{gateway.url}/api/ai/mcp/").call("get_services")
        time.sleep(2)
        before = cpu_seconds(gateway)
        time.sleep(60)
        row(
            "Share of a core over 60 s, probes included",
            "",
            "",
            (cpu_seconds(gateway) - before) / 60 * 100,
            at_most=0.5,
            unit="%",
        )
        row("Resident", "", "", resident_mb(gateway), at_most=110, unit=" MB")
