from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.traces.query import TraceQuery, Window
from tests.support.spans import span, trace_of

VALUES = (
    st.text(max_size=12)
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans()
)


def matches(trace, **attributes):
    return TraceQuery(window=Window(trace.start_us, trace.end_us), attributes=attributes).matches_trace(trace)


@given(VALUES | st.lists(VALUES, max_size=2), st.sampled_from(["attributes", "resource", "events"]))
def test_a_value_is_found_as_shown(value, place):
    """Whatever a tool shows as an attribute's value finds that span again, however the JSON spelled it."""
    trace = trace_of([span(1, **{place: [("e", 1, {"k": value})] if place == "events" else {"k": value}})])
    root = trace.root
    shown = (
        root.attributes() | root.resource_attributes() | (root.events()[0].attributes if place == "events" else {})
    )["k"]
    assert matches(trace, k=str(shown))
    assert not matches(trace, k=f"{shown}x")
    assert not matches(trace, other=str(shown))
