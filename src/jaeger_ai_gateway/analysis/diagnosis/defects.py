"""Faults of the trace itself, which make its other figures less sure."""

from collections.abc import Iterator

from jaeger_ai_gateway.analysis.critical_path import blocks
from jaeger_ai_gateway.analysis.diagnosis.finding import Finding
from jaeger_ai_gateway.analysis.operations import operation_of
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# Some tracers round starts to the millisecond.
_MIN_SKEW_US = 1000
_MIN_SKEW_SHARE = 0.01


def defect_findings(trace: Trace) -> Iterator[Finding]:
    least = max(_MIN_SKEW_US, _MIN_SKEW_SHARE * trace.root.duration_us)
    for parent in trace.spans:
        for child in parent.children:
            is_outside = child.start_us < parent.start_us or child.end_us > parent.end_us
            if is_outside and (skew := _skew(parent, child)) > least:
                side = "starts" if child.start_us < parent.start_us else "ends"
                evidence = (
                    f"It {side} {format_duration(skew)} {'before' if side == 'starts' else 'after'} its parent "
                    f"{operation_of(parent)}: their clocks differ, so offsets across this call are unsure."
                )
                yield Finding("clock_skew", child, skew, evidence)
    if orphans := trace.orphans:
        longest = max(orphans, key=lambda span: span.duration_us)
        evidence = (
            f"Its parent {longest.parent_id} is not in the trace (spans without their parent: {len(orphans)}). Spans "
            "were dropped, not sampled, or have yet to arrive."
        )
        yield Finding("missing_spans", longest, 0, evidence, len(orphans))


def _skew(parent: Span, child: Span) -> int:
    if child.start_us < parent.start_us:
        return parent.start_us - child.start_us
    # Any other child may outlive its parent. An answer cannot come after the call that it answered has succeeded.
    is_answer = parent.kind == "client" and child.kind == "server" and not parent.is_error and blocks(parent, child)
    return child.end_us - parent.end_us if is_answer and child.duration_us <= parent.duration_us else 0
