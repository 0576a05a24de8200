"""Which service calls which."""

from collections import Counter
from collections.abc import Iterable

from jaeger_ai_gateway.traces.trace import Trace

# Calls by caller and callee.
Dependencies = Counter[tuple[str, str]]


def count_dependencies(traces: Iterable[Trace]) -> Dependencies:
    return Counter(
        (span.service, child.service)
        for trace in traces
        for span in trace.spans
        for child in span.children
        if child.service != span.service
    )
