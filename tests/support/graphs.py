"""Span graphs of every shape, for property tests: cycles, duplicate ids, missing parents, skew, ends before starts."""

from hypothesis import strategies as st

from jaeger_ai_gateway.traces.span import KINDS
from tests.support.spans import span


def span_graphs():
    numbers, times = st.integers(1, 12), st.integers(0, 60)
    spans = st.builds(
        span,
        numbers,
        st.none() | numbers,
        times,
        times,
        service=st.sampled_from(["web", "db"]),
        name=st.sampled_from(["get", "put"]),
        kind=st.sampled_from(KINDS),
        error=st.sampled_from([None, None, "failed"]),
        links=st.lists(numbers, max_size=1),
        attributes=st.dictionaries(st.just("n"), st.integers(0, 2)),
    )
    return st.lists(spans, min_size=1, max_size=14)
