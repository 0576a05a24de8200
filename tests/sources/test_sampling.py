from collections import Counter

import pytest
from jaeger_ai_gateway.sources.sampling import SampleSize, sample_traces

from jaeger_ai_gateway.sources.files import FileSource
from jaeger_ai_gateway.sources.source import ServiceRequired
from jaeger_ai_gateway.traces.query import TraceQuery, Window
from tests.support.spans import span, trace_of

START_US, HOUR_US = 10**15, 3600 * 10**6


class CountingSource(FileSource):
    """Counts the spans that it hands out, and can demand a service as Jaeger's classic search does."""

    def __init__(self, traces, needs_service):
        super().__init__(traces)
        self.needs_service, self.spans_read = needs_service, 0

    async def find_traces(self, query, limit):
        if self.needs_service and not query.service:
            raise ServiceRequired("name a service")
        found = await super().find_traces(query, limit)
        self.spans_read += sum(len(trace.spans) for trace in found)
        return found


def trace_at(offset_us, root="shop", callees=0):
    spans = [span(1, service=root), *(span(n + 2, 1, service=f"callee-{n}") for n in range(callees))]
    return trace_of(spans, start_ns=1000 * (START_US + offset_us))


async def sample(source, traces=200, spans=10**6):
    async def ignore(_):
        pass

    query = TraceQuery(window=Window(START_US, START_US + HOUR_US))
    return await sample_traces(source, query, SampleSize(traces, spans), ignore)


@pytest.mark.parametrize("needs_service", [False, True])
@pytest.mark.parametrize("step_us", [0, 1000, 10**7])
async def test_all_that_fit(needs_service, step_us):
    """Traces that fit are all read, wherever in the window they crowd, and whichever service they start in."""
    traces = [trace_at(10**9 + n * step_us, callees=1) for n in range(100)] + [trace_at(5, root="callee-0")]
    found = await sample(CountingSource(traces, needs_service), traces=400)
    assert (len(found.traces), found.coverage) == (101, "all")


@pytest.mark.parametrize("needs_service", [False, True])
async def test_even(needs_service):
    """A sample covers the whole window, and favours neither quiet entries nor traces through many services."""
    kinds = [("shop", 0)] * 7 + [("shop", 8)] * 2 + [("admin", 0)]
    traces = [trace_at(n * HOUR_US // 3001, *kinds[n * 7 % 10]) for n in range(3000)]
    found = await sample(CountingSource(traces, needs_service), traces=400)
    size = len(found.traces)
    assert found.coverage == "part" and 240 <= size <= 400
    quarters = Counter((trace.start_us - START_US) * 4 // HOUR_US for trace in found.traces)
    assert min(quarters[quarter] for quarter in range(4)) > 0.18 * size
    assert sum(len(trace.spans) > 1 for trace in found.traces) / size == pytest.approx(0.2, abs=0.06)
    assert sum(trace.root.service == "admin" for trace in found.traces) / size == pytest.approx(0.1, abs=0.05)


async def test_large_traces():
    """Large traces make the sample smaller, and not the fetch larger."""
    source = CountingSource([trace_at(n * 10**7, callees=99) for n in range(100)], needs_service=False)
    found = await sample(source, spans=1000)
    assert 5 <= len(found.traces) <= 10 and source.spans_read <= 2000
