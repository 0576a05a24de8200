"""Keeps traces that are still arriving out of a comparison, where they would look like calls that stopped."""

from jaeger_ai_gateway.analysis.sample import Draw
from jaeger_ai_gateway.parsing.times import SECOND_US
from jaeger_ai_gateway.traces.trace import Trace

# Each service exports by itself, every few seconds.
_SETTLING_US = 10 * SECOND_US


def settled(draws: list[Draw], now_us: int) -> list[Draw]:
    """A young trace stays if it has the outline of an older one, or if there are too few older ones to tell."""
    traces = [draw.trace for draw in draws]
    young = {trace for trace in traces if trace.end_us > now_us - _SETTLING_US}
    if not young or 4 * len(young) > len(traces):
        return draws
    unknown = {_outline(trace) for trace in young}
    for trace in reversed(traces):
        if unknown and trace not in young:
            unknown.discard(_outline(trace))
    return [draw for draw in draws if draw.trace not in young or _outline(draw.trace) not in unknown]


def _outline(trace: Trace) -> frozenset[tuple[str, str, bool]]:
    return frozenset([(span.service, span.name, not span.children) for span in trace.spans])
