"""HotROD, Jaeger's traced demo application, on loopback."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2

from jaeger_ai_gateway.traces.decoding import decode_traces
from jaeger_ai_gateway.traces.masking import Masker
from tests.support.jaeger import Jaeger
from tests.support.programs import free_port, running, tool, wait_until

_CUSTOMERS = (123, 392, 567, 731)
_SERVICES = {"frontend", "customer", "mysql", "driver", "redis-manual", "route"}
_LOOKUPS_PER_DISPATCH = 10  # Of drivers, and of routes.


@dataclass
class Hotrod:
    url: str
    jaeger: Jaeger

    def dispatch(self, count=1, at_once=1):
        """Orders cars, which takes about 0.7 s each. Returns the trace ids once Jaeger holds the whole traces."""
        with httpx2.Client(timeout=60, trust_env=False) as http, ThreadPoolExecutor(at_once) as pool:
            trace_ids = list(pool.map(lambda number: self._order(http, number), range(count)))
            for trace_id in trace_ids:
                wait_until(lambda trace_id=trace_id: self._is_stored(http, trace_id), "HotROD to export its spans")
        return trace_ids

    def _order(self, http, number):
        reply = http.get(f"{self.url}/dispatch", params={"customer": _CUSTOMERS[number % len(_CUSTOMERS)]})
        return reply.raise_for_status().headers["traceresponse"].split("-")[1]

    def _is_stored(self, http, trace_id):
        """Each service exports by itself, once a second."""
        reply = http.get(f"{self.jaeger.url}/api/traces/{trace_id}")
        if reply.status_code != 200:
            return False
        (trace,) = decode_traces(reply.content, Masker())
        routes = sum(span.service == "route" for span in trace.spans)
        drivers = sum(span.name == "GetDriver" and not span.is_error for span in trace.spans)
        services = {span.service for span in trace.spans}
        return services == _SERVICES and routes == drivers == _LOOKUPS_PER_DISPATCH and not trace.orphans


@contextmanager
def run_hotrod(jaeger, *flags):
    """Flags such as `-D 600ms` (the database's delay) and `-W 1` (route workers) are HotROD's own."""
    ports = {service: free_port() for service in ("frontend", "customer", "driver", "route")}
    command = [
        tool("go/hotrod"),
        "all",
        *(f"--{service}-service-hostname=127.0.0.1" for service in ports),  # It would bind every interface.
        *(f"--{service}-service-port={port}" for service, port in ports.items()),
        f"--jaeger-ui={jaeger.url}",
        *flags,
    ]
    # No inherited exporter or proxy setting can send anything elsewhere.
    environment = {"PATH": os.environ["PATH"], "OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url}
    with running(command, *ports.values(), env=environment):
        yield Hotrod(f"http://127.0.0.1:{ports['frontend']}", jaeger)
