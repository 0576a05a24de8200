"""A trace in one row."""

from typing import NamedTuple

from jaeger_ai_gateway.traces.trace import Trace


class TraceSummary(NamedTuple):
    trace_id: str
    root_service: str
    root_span_name: str
    start_us: int
    end_us: int
    span_count: int
    services: list[str]  # Sorted.
    has_errors: bool


def summarize(trace: Trace) -> TraceSummary:
    return TraceSummary(
        trace.trace_id,
        trace.root.service,
        trace.root.name,
        trace.start_us,
        trace.end_us,
        len(trace.spans),
        sorted({span.service for span in trace.spans}),
        bool(trace.errors),
    )
