"""What every detector returns."""

from typing import Literal, NamedTuple

from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# Of two findings with the same impact, the earlier kind comes first.
FindingKind = Literal[
    "timeout", "error_origin", "n_plus_one", "retries", "slow_span", "gap", "clock_skew", "missing_spans"
]


class Finding(NamedTuple):
    kind: FindingKind
    span: Span
    impact_us: int  # The time that it cost, or the duration of the work that it made fail.
    evidence: str
    span_count: int = 1  # How many spans it is about.


def share_of(trace: Trace, time_us: int) -> str:
    return f"{min(1, time_us / max(1, trace.end_us - trace.start_us)):.0%} of the trace"
