"""`get_span_statistics`, `get_attributes` and `find_spans`, which share their sample and their filters."""

import json

import pytest

from jaeger_ai_gateway.parsing.json import json_size
from tests.bench.incidents import reference
from tests.support.gateway import running_gateway
from tests.support.programs import public_data
from tests.support.spans import otlp, span, span_id, trace_id_of, write_traces


def chat(number):
    """Takes `number` ms in the model. Every tenth fails."""
    attributes = {"model": "large" if number % 4 == 0 else "small", "tokens": 100 if number % 4 == 0 else "7"}
    call = span(2, 1, 0, number, service="llm", name="chat", attributes=attributes, error=number % 10 == 0)
    return otlp([span(1, None, 0, 2 * number, name="ask", resource={"host": "a"}), call])


DOCUMENTS = [chat(number) for number in range(1, 101)]


@pytest.fixture
async def gateway(tmp_path):
    async with running_gateway(traces=[write_traces(tmp_path / "t.jsonl", *DOCUMENTS)]) as running:
        yield running


async def test_statistics(gateway):
    """Only the spans that match are counted, and the first example is the slowest."""
    result = await gateway.call("get_span_statistics", service_name="llm")
    (group,) = result["groups"]
    assert (group["count"], group["error_rate"], group["critical_path_share"]) == (100, 0.1, 0.5)
    assert (group["p50_us"], group["p95_us"], group["p99_us"]) == (50_000, 95_000, 99_000)
    assert group["example_trace_ids"][0] == trace_id_of(DOCUMENTS[-1])
    assert result["sample"]["complete"] and result["sample"]["trace_count"] == 100


async def test_statistics_match_reference():
    """On real traces the figures equal those worked out independently."""
    folder = public_data("deathstarbench")
    async with running_gateway(traces=[str(folder)]) as gateway:
        groups = (await gateway.call("get_span_statistics", limit=1000))["groups"]
    assert reference.reported(groups) == reference.statistics_of(folder)


async def test_measure(gateway):
    """A numeric attribute is summed and ranked by any other, also where it is written as text."""
    result = await gateway.call("get_span_statistics", group_by="model", measure="tokens")
    sums = [(group["group"]["model"], group.get("measure_sum")) for group in result["groups"]]
    assert sums == [("large", 2500), ("small", 525), (None, None)]
    assert "'tokns'" in (await gateway.call("get_span_statistics", measure="tokns"))["hint"]


async def test_attributes(gateway):
    """Keys of spans and of resources are listed with their commonest values, and a wrong key gets the nearest."""
    rows = {row["key"]: row for row in (await gateway.call("get_attributes"))["attributes"]}
    assert set(rows) == {"host", "model", "tokens"}
    assert rows["model"]["values"] == [{"value": "small", "count": 75}, {"value": "large", "count": 25}]
    missing = await gateway.call("get_attributes", key="modle")
    assert missing["attributes"] == [] and "'model'" in missing["hint"]


async def test_find_spans_pages(gateway):
    """Pages follow one another, longest first, until every match has been shown."""
    first = await gateway.call("find_spans", service_name="llm", with_errors=True, limit=6)
    rest = await gateway.call("find_spans", service_name="llm", with_errors=True, offset=first["next_offset"])
    assert [row["duration_us"] for row in first["spans"] + rest["spans"]] == list(range(100_000, 0, -10_000))
    assert first["total_count"] == 10 and not rest["truncated"]


async def test_find_spans_in_old_trace(jaeger):
    """With a trace id, the default window does not apply."""
    (trace_id,) = jaeger.send(otlp([span(1), span(2, 1, attributes={"rows": 7})], start_ns=10**18))
    async with running_gateway(jaeger={"url": jaeger.url}) as gateway:
        result = await gateway.call("find_spans", trace_id=trace_id, attributes={"rows": 7})
    assert [row["span_id"] for row in result["spans"]] == [span_id(2)]


@pytest.mark.parametrize(
    ("tool", "rows"), [("get_span_statistics", "groups"), ("get_attributes", "attributes"), ("find_spans", "spans")]
)
async def test_empty_or_bounded(tmp_path, tool, rows):
    """No match is an empty list with a hint, and many large ones stay within the size of a result."""
    spans = [span(n, 1, name=f"{'n' * 900}{n}", attributes={f"{'k' * 900}{n}": "v" * 9000}) for n in range(2, 400)]
    async with running_gateway(traces=[write_traces(tmp_path / "t.jsonl", otlp([span(1), *spans]))]) as gateway:
        empty = await gateway.call(tool, service_name="shoop")
        full = await gateway.call(tool, **({} if tool == "get_attributes" else {"limit": 1000}))
    assert empty[rows] == [] and "'shop'" in empty["hint"]
    assert full[rows] and full["truncated"] and json_size(full) <= 32 * 1024


@pytest.mark.parametrize("tool", ["get_span_statistics", "get_attributes", "find_spans", "find_root_cause"])
async def test_jaeger_down(tool):
    """A failure of Jaeger is an error, never an empty result."""
    async with running_gateway() as gateway:
        assert (await gateway.failure(tool))["error_type"] == "unavailable"


async def test_progress(gateway):
    """A client that asks for progress gets rising figures before the result."""
    params = {"name": "find_root_cause", "arguments": {}, "_meta": {"progressToken": "p"}}
    reply = await gateway.http.post(
        f"{gateway.url}/api/ai/mcp/",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        headers={"accept": "application/json, text/event-stream", "mcp-protocol-version": "2025-06-18"},
    )
    *notes, last = (json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:"))
    progress = [note["params"]["progress"] for note in notes]
    assert "result" in last and len(progress) > 1 and progress == sorted(set(progress))


async def test_sample_advice(tmp_path):
    """A sample says how to get past it, and does not ask for a service that was named."""
    documents = [otlp([span(1)], start_ns=(10**9 + second) * 10**9) for second in range(2100)]
    async with running_gateway(traces=[write_traces(tmp_path / "t.jsonl", *documents)]) as gateway:
        named = (await gateway.call("find_spans", service_name="shop"))["hint"]
        newest = (await gateway.call("find_spans", sort="newest"))["hint"]
    assert "set duration_min" in named and "Name a service" not in named
    assert "duration_min" not in newest and "Name a service" in newest
