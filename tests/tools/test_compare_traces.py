import pytest

from tests.support.gateway import running_gateway
from tests.support.spans import otlp, span, trace_id_of, write_traces


@pytest.fixture
def compare(tmp_path):
    async def compare(before, after):
        baseline, other = otlp(before), otlp(after)
        async with running_gateway(traces=[write_traces(tmp_path / "t.jsonl", baseline, other)]) as gateway:
            ids = {"trace_id": trace_id_of(other), "baseline_trace_id": trace_id_of(baseline)}
            return await gateway.call("compare_traces", **ids)

    return compare


def changes(result):
    return [(change["kind"], change["span_name"], change["delta_us"] // 1000) for change in result["changes"]]


async def test_slower(compare):
    """A delay is shown where it starts, and not in the callers."""
    before = [span(1), span(2, 1, 10, 90), span(3, 2, 20, 80, name="GET /item/17")]
    after = [span(1, None, 0, 600), span(2, 1, 10, 590), span(3, 2, 20, 580, name="GET /item/42")]
    assert changes(await compare(before, after)) == [("slower", "GET /item/{id}", 500)]


async def test_added_and_removed(compare):
    """A subtree that came or went is one change, and more of one call is counted."""
    before = [span(1), span(2, 1, 0, 40), span(3, 2, 5, 35), span(4, 1, 50, 60, name="SELECT")]
    after = [span(1), *(span(10 + n, 1, 10 * n, 10 * n + 10, name="SELECT") for n in range(6))]
    result = await compare(before, after)
    assert changes(result)[:2] == [("added", "SELECT", 50), ("removed", "op2", -40)]
    assert (result["changes"][0]["baseline_count"], result["changes"][0]["count"]) == (1, 6)
    assert "op3" not in [name for _, name, _ in changes(result)]


async def test_failing(compare):
    """A new error is shown first, at its origin, with its message."""
    result = await compare([span(1), span(2, 1, 0, 50)], [span(1, error=True), span(2, 1, 0, 50, error="disk full")])
    assert changes(result) == [("failing", "op2", 0)]
    assert result["changes"][0]["message"] == "disk full"


async def test_serialized(compare):
    """Calls that no longer overlap are a change, though none is slower."""
    before = [span(1, None, 0, 50), *(span(n, 1, 0, 50, name="GET") for n in (2, 3, 4))]
    after = [span(1, None, 0, 150), *(span(n + 2, 1, 50 * n, 50 * n + 50, name="GET") for n in range(3))]
    assert changes(await compare(before, after)) == [("serialized", "GET", 100)]


async def test_same(compare):
    """Jitter is no change, and the result says so."""
    result = await compare([span(1), span(2, 1, 0, 50)], [span(1, None, 0, 104), span(2, 1, 0, 53)])
    assert result["changes"] == [] and "same calls" in result["hint"]


async def test_different_calls_serialized(compare):
    """Different calls that no longer overlap are one change, at their caller. One that is only slower is not that."""
    before = [span(1), span(2, 1, 1, 41), span(3, 1, 1, 41)]
    serial = [span(1, None, 0, 140), span(2, 1, 1, 41), span(3, 1, 41, 81)]
    slower = [span(1, None, 0, 140), span(2, 1, 1, 41), span(3, 1, 1, 81)]
    assert changes(await compare(before, serial)) == [("serialized", "op1", 40)]
    assert changes(await compare(before, slower)) == [("slower", "op3", 40)]


async def test_unexplained_difference(compare):
    """Traces of different lengths are not called alike, even if no call stands out."""
    assert "takes 120ms and its baseline 100ms" in (await compare([span(1)], [span(1, end=120)]))["hint"]
