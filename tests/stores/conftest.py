"""Each test here runs on every store, and they all hold the same traces."""

from contextlib import AsyncExitStack

import pytest

from tests.stores import contents
from tests.support.gateway import running_gateway
from tests.support.new_jaeger import NewJaeger
from tests.support.servers import answering, serving
from tests.support.spans import write_traces
from tests.support.stores import run_store
from tests.support.traffic import document_of, ingest

STORES = ("files", "memory", "badger", "opensearch", "cassandra", "clickhouse")


@pytest.fixture(scope="package", params=STORES)
def store(request, tmp_path_factory):
    """Its name, and a path, a stand-in or a real Jaeger."""
    requests = contents.everything()
    if request.param == "files":
        yield "files", write_traces(tmp_path_factory.mktemp("store") / "traces.jsonl", document_of(requests))
    elif request.param == "clickhouse":
        yield "clickhouse", NewJaeger(document_of(requests), as_clickhouse=True)
    else:
        with run_store(request.param) as jaeger:
            ingest(jaeger, requests, at_once=16)
            yield request.param, jaeger


@pytest.fixture
async def gateway(store):
    name, held = store
    async with AsyncExitStack() as stack:
        if name == "files":
            settings = {"traces": [held]}
        else:
            url = await stack.enter_async_context(serving(answering(held))) if name == "clickhouse" else held.url
            settings = {"jaeger": {"url": url, "timeout": "60s"}}
        running = await stack.enter_async_context(running_gateway(**settings))
        running.store = name
        yield running
