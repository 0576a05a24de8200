import itertools
import json
from collections import Counter

import pytest
from hypothesis import given

from jaeger_ai_gateway.analysis.critical_path import critical_path
from tests.support.gateway import running_gateway
from tests.support.graphs import span_graphs
from tests.support.programs import public_data
from tests.support.spans import span, trace_of


def milliseconds_by_span(*spans):
    totals = Counter()
    for each, start, end in critical_path(trace_of(spans)):
        totals[int(each.span_id, 16)] += (end - start) / 1000
    return dict(totals)


def test_back_to_back():
    """A child that ends exactly where the next begins is on the path."""
    assert milliseconds_by_span(span(1), span(2, 1, 0, 60), span(3, 1, 60, 100)) == {2: 60, 3: 40}


@pytest.mark.parametrize("spans", list(itertools.permutations([span(1), span(2, 1, 50, 150), span(3, 2, 60, 140)])))
def test_clipping(spans):
    """Children are clipped to their parent from the top down, in any storage order."""
    assert milliseconds_by_span(*spans) == {1: 50, 2: 10, 3: 40}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((0, 51), (50, 100), {2: 50, 3: 50}),
        ((0, 52), (50, 100), {1: 50, 3: 50}),  # More than 1% of the parent.
        ((46, 51), (50, 100), {1: 50, 3: 50}),  # More than a tenth of the first.
        ((0, 96), (95, 100), {1: 95, 3: 5}),  # More than a tenth of the second.
    ],
)
def test_jitter(first, second, expected):
    """A slight overlap is clock jitter; a larger one is parallel work."""
    assert milliseconds_by_span(span(1), span(2, 1, *first), span(3, 1, *second)) == expected


def test_work_that_is_not_awaited():
    """A producer does not wait for its consumer, nor any span for one that follows from it."""
    assert milliseconds_by_span(span(1, kind="producer"), span(2, 1, 10, 90, kind="consumer")) == {1: 100}
    assert milliseconds_by_span(span(1), span(2, None, 10, 90, links=[1])) == {1: 100}


@given(span_graphs())
def test_segments_tile_the_root(spans):
    """For any graph, the segments follow one another without gap or overlap, from the root's start to its end."""
    trace = trace_of(spans)
    cursor = trace.root.start_us
    for _, start, end in critical_path(trace):
        assert cursor == start < end
        cursor = end
    assert cursor == trace.root.end_us


@pytest.mark.parametrize("number", range(1, 26))
async def test_crisp(number):
    """The times per operation are those that CRISP's authors worked out. CRISP counts slight overlaps twice."""
    path = public_data("crisp") / f"{number}.json"
    document = json.loads(path.read_text())
    answer = document["testing"][0] if isinstance(document["testing"], list) else document["testing"]["opTimeExclusive"]
    async with running_gateway(traces=[str(path)]) as gateway:
        result = await gateway.call("get_critical_path", trace_id=document["data"][0]["traceID"])
    ours = {f"[{row['service']}] {row['span_name']}": row["self_time_us"] for row in result["operations"]}
    counted_twice = number in (10, 19, 20, 21)
    tolerance = 0.02 * result["critical_path_duration_us"] if counted_twice else 0
    assert {name for name, time in answer.items() if time} <= ours.keys() <= answer.keys()
    for name, time in answer.items():
        assert ours.get(name, 0) == pytest.approx(time, abs=tolerance)
