"""Single spans that take much of a trace's time, in their own work or in a gap that no child accounts for."""

from collections.abc import Iterator
from typing import NamedTuple

from jaeger_ai_gateway.analysis.critical_path import blocks, critical_time_by_span
from jaeger_ai_gateway.analysis.diagnosis.finding import Finding, share_of
from jaeger_ai_gateway.analysis.diagnosis.repeats import later_attempts
from jaeger_ai_gateway.analysis.operations import callee_of, operation_of
from jaeger_ai_gateway.analysis.own_time import unwrapped_time
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# One trace has no baseline, and some span is always the longest. So a span must be slow as people feel it, and
# the shorter it is, the more of the trace it must take. Each pair is a time to exceed and a share to reach.
_SLOW = ((100_000, 0.5), (250_000, 0.25), (1_000_000, 0.1))


class _Pause(NamedTuple):
    length_us: int
    before: Span | None  # The child that ends it.


def time_by_span(trace: Trace) -> dict[Span, int]:
    """Time on the critical path, unless that passes most of the work by. Then it is own time."""
    critical = critical_time_by_span(trace)
    longest = max(critical, key=critical.__getitem__, default=trace.root)
    ends_in_wrapper = 2 * unwrapped_time(trace, longest) < critical.get(longest, 0)
    if 2 * trace.root.duration_us >= trace.end_us - trace.start_us and not ends_in_wrapper:
        return critical
    return {span: unwrapped_time(trace, span) for span in trace.spans}


def delay_findings(trace: Trace) -> Iterator[Finding]:
    length = trace.end_us - trace.start_us
    least = min(max(floor + 1, share * length) for floor, share in _SLOW)
    for span, time in trace.derived(time_by_span).items():
        if time >= least:
            # The wait before a retry is told with the retries.
            retries, pauses = later_attempts(trace, span), list(_pauses(span))
            rest = time - sum(pause.length_us for pause in pauses if pause.before in retries)
            if rest >= least:
                yield _delay(trace, span, rest, [pause for pause in pauses if pause.before not in retries])
    for span in trace.spans:
        if (span.follows_from or span.kind == "consumer") and (parent := trace.parent_of(span)):
            wait = span.start_us - parent.end_us
            if wait >= least and not blocks(parent, span):
                evidence = f"It started {format_duration(wait)} after {operation_of(parent)} had handed the work over"
                yield Finding("gap", span, wait, f"{evidence}, {share_of(trace, wait)}: time in a queue.")


def _delay(trace: Trace, span: Span, time: int, pauses: list[_Pause]) -> Finding:
    amount = f"{format_duration(time)}, {share_of(trace, time)},"
    if not span.children:
        return Finding("slow_span", span, time, f"{amount} is spent in this span, which calls nothing that is traced.")
    if callee := callee_of(span, trace.parent_of(span)):
        evidence = (
            f"{amount} passes between caller and callee: the call took {format_duration(span.duration_us)}, but "
            f"{operation_of(callee)} only {format_duration(callee.duration_us)}. Look at the network, a proxy, a "
            "connection pool or the callee's queue."
        )
        return Finding("gap", span, time, evidence)
    pause, child = max(pauses, key=lambda pause: pause.length_us)
    place = f"before {operation_of(child)} (span {child.span_id})" if child else "at its end"
    if 2 * pause < time:
        return Finding("slow_span", span, time, f"{amount} is this span's own, spread between its calls.")
    evidence = (
        f"{amount} is this span's own. For {format_duration(pause)} {place}, no child runs: work, a lock or a call "
        "that is not traced."
    )
    return Finding("gap", span, time, evidence)


def _pauses(span: Span) -> Iterator[_Pause]:
    cursor = span.start_us
    for child in span.children:
        if blocks(span, child):
            yield _Pause(max(0, min(child.start_us, span.end_us) - cursor), child)
            cursor = max(cursor, child.end_us)
    yield _Pause(max(0, span.end_us - cursor), None)
