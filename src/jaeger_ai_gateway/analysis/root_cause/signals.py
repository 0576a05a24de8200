"""What is measured of each call. A signal rises only where a fault starts, and not in the callers that inherit it.

Nothing here knows which requests belong to the baseline. That is what makes the test in `changes.py` exact.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from jaeger_ai_gateway.analysis.critical_path import blocks
from jaeger_ai_gateway.analysis.failures import failures
from jaeger_ai_gateway.analysis.operations import Call, Operation, operation_of
from jaeger_ai_gateway.analysis.own_time import longest_sequence, own_time
from jaeger_ai_gateway.analysis.quantiles import quantile
from jaeger_ai_gateway.analysis.root_cause.visits import Visit, Visits
from jaeger_ai_gateway.traces.span import Span

SignalKind = Literal["own_time", "link_time", "errors", "more_calls", "missing_calls", "serialized"]
# Takes a request's position and one of its spans.
Measure = Callable[[int, Span], float]

# Fewer requests can show nothing.
MIN_VISITS = 6
# Bounds the work where span names hold ids that are not recognised.
_MAX_CALLS_PER_PARENT = 50


class Signal(NamedTuple):
    kind: SignalKind
    call: Call  # Whose spans are measured.
    child: Call | None  # The call that is counted below them.
    visits: Sequence[Visit]
    measure: Measure
    values: list[float]  # For each visit, the mean of its spans' measures. Higher is worse.
    # The harm of one unit in one span, in microseconds. None where one unit spoils the whole request.
    unit_us: float | None
    also: Sequence[int] = ()  # For each visit, what must be the same besides its context.


def signals(visits: Visits) -> Iterator[Signal]:
    for call, seen in zip(visits.calls, visits.by_call, strict=True):
        if len(seen) < MIN_VISITS:
            continue
        if call.callee:
            yield _signal("link_time", call, None, seen, _link_time, 1)
        elif any(span.children for visit in seen for span in visit.spans):
            yield _signal("own_time", call, None, seen, lambda _, span: own_time(span), 1)
            yield from _structure(visits, call, seen)
        else:
            yield _signal("own_time", call, None, seen, lambda _, span: span.end_us - span.start_us, 1)
    yield from _errors(visits)


def _signal(
    kind: SignalKind, call: Call, child: Call | None, seen: Sequence[Visit], measure: Measure, unit_us: float | None
) -> Signal:
    values = [
        measure(request, spans[0]) if len(spans) == 1 else sum([measure(request, span) for span in spans]) / len(spans)
        for request, _, spans in seen
    ]
    return Signal(kind, call, child, seen, measure, values, unit_us)


def _link_time(_: int, caller: Span) -> float:
    """A difference of durations, which skewed clocks cannot disturb. Through a queue there is only the wait."""
    callee = caller.children[0]
    if blocks(caller, callee):
        return max(0, caller.end_us - caller.start_us - callee.end_us + callee.start_us)
    return max(0, callee.start_us - caller.start_us)


def _errors(visits: Visits) -> Iterator[Signal]:
    """By operation, since a call that fails may never reach its callee."""
    culprits = {failure.culprit for trace in visits.traces for failure in trace.derived(failures) if not failure.after}
    failing: dict[Operation, list[Visit]] = {operation: [] for operation in sorted(map(operation_of, culprits))}
    for call, seen in zip(visits.calls, visits.by_call, strict=True):
        if call.operation in failing:
            failing[call.operation] += seen
    for operation, seen in failing.items():
        merged: dict[int, Visit] = {}
        for request, context, spans in sorted(seen, key=lambda visit: (visit.request, visit.spans[0].index)):
            merged.setdefault(request, Visit(request, context, [])).spans.extend(spans)
        yield _signal("errors", Call(operation, None), None, [*merged.values()], lambda _, span: span in culprits, None)


def _structure(visits: Visits, call: Call, seen: list[Visit]) -> Iterator[Signal]:
    """Which calls a span makes, how often, and whether side by side. Errors explain such changes by themselves."""
    sound = [visit for visit in seen if not (visits.traces[visit.request].errors and _has_failed(visit.spans))]
    shapes: dict[Span, tuple[int, ...]] = {}
    for request, _, spans in sound:
        numbers = visits.call_numbers[request]
        for span in spans:
            shapes[span] = tuple([numbers[child.index] for child in span.children if child.status != "Error"])
    if len(sound) < MIN_VISITS:
        return
    counts = {shape: Counter(shape) for shape in dict.fromkeys(shapes.values())}
    if len(counts) > 1:
        makers = Counter(number for count in counts.values() for number in count)
        for number, _ in makers.most_common(_MAX_CALLS_PER_PARENT):
            made = {shape: count[number] for shape, count in counts.items()}
            if len(set(made.values())) > 1:
                yield from _counts(visits, call, sound, number, {span: made[shape] for span, shape in shapes.items()})

    if max(map(len, counts)) > 1:
        sequences = {span: longest_sequence(span.children) for span in shapes}
        if any(length < len(span.children) for span, length in sequences.items()):
            # More calls make a longer sequence too, so only spans with as many calls are compared.
            alike = [len(spans[0].children) for _, _, spans in sound]
            unit_us = _typical_duration(child for span in shapes for child in span.children)
            yield _signal("serialized", call, None, sound, lambda _, span: sequences[span], unit_us)._replace(
                also=alike
            )


def _counts(visits: Visits, call: Call, sound: list[Visit], number: int, made: dict[Span, int]) -> Iterator[Signal]:
    child = visits.calls[number]
    unit_us = _typical_duration(span for visit in visits.by_call[number] for span in visit.spans)
    yield _signal("more_calls", call, child, sound, lambda _, span: made[span], unit_us)
    if not all(made.values()):
        yield _signal("missing_calls", call, child, sound, lambda _, span: not made[span], None)


def _has_failed(spans: list[Span]) -> bool:
    return any(span.is_error or (span.children and span.children[-1].is_error) for span in spans)


def _typical_duration(spans: Iterable[Span]) -> int:
    return quantile(sorted([span.end_us - span.start_us for span in spans]), 0.5)
