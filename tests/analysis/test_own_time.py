from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.analysis.own_time import own_time
from tests.support.spans import span, trace_of


@given(st.lists(st.tuples(st.integers(-20, 120), st.integers(0, 60)), max_size=8))
def test_own_time(children):
    """Own time is the milliseconds of a span in which no child runs, however the children overlap or stick out."""
    spans = [span(number, 1, start, start + length) for number, (start, length) in enumerate(children, 2)]
    free = [at for at in range(100) if not any(start <= at < start + length for start, length in children)]
    assert own_time(trace_of([span(1), *spans]).root) == 1000 * len(free)
