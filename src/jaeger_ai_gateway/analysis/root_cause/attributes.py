"""The attribute values that set the bad requests apart: a version, a host, a customer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaeger_ai_gateway.analysis.attribute_counts import all_attributes
from jaeger_ai_gateway.analysis.quantiles import spread
from jaeger_ai_gateway.analysis.root_cause.changes import Change
from jaeger_ai_gateway.analysis.root_cause.significance import Table, chance
from jaeger_ai_gateway.analysis.root_cause.visits import Visit
from jaeger_ai_gateway.traces.span import Span, Value
from jaeger_ai_gateway.traces.trace import Trace

_MAX_VISITS_READ = 150
_FALSE_ALARM_RATE = 0.02
# A value must be on this share of the bad requests, and be this much rarer on the others.
_MIN_COVERAGE = 0.4
_MIN_CONTRAST = 0.3
_MAX_VALUES = 4
# These describe a failure, and not who meets it.
_OUTCOME_WORDS = ("error", "exception", "status")

Mark = tuple[str, Value, str]  # A key, its value, and the service on whose span it is.


class Distinction(NamedTuple):
    key: str
    value: Value
    service: str
    bad_share: float
    other_share: float
    is_new: bool  # No request of the baseline has it.


def distinctions(traces: Sequence[Trace], change: Change) -> list[Distinction]:
    """The bad requests are held against the good ones beside them, and against the baseline for values that are new."""
    bad, good, baseline = (
        Counter(mark for visit in spread(visits, _MAX_VISITS_READ) for mark in _marks(traces, change, visit))
        for visits in (change.bad, change.good, change.baseline)
    )
    bad_size, good_size, baseline_size = (
        len(spread(visits, _MAX_VISITS_READ)) for visits in (change.bad, change.good, change.baseline)
    )
    # Values that nearly all or nearly no requests have cannot pass, and so take none of the allowance.
    size = bad_size + good_size + baseline_size
    tried = sum(_MIN_COVERAGE * bad_size <= count < size for count in (bad + good + baseline).values())
    found = []
    for mark, count in bad.items():
        is_new = not baseline[mark]
        others, other_size = good[mark], good_size + (baseline_size if is_new else 0)
        share, other_share = count / bad_size, others / other_size if other_size else 1
        if share >= _MIN_COVERAGE and share - other_share >= _MIN_CONTRAST:
            likelihood = chance([Table(other_size, bad_size, others, count)])
            if likelihood * tried <= _FALSE_ALARM_RATE:
                found.append(Distinction(*mark, share, other_share, is_new))
    # A restart changes many values at once, and the version is the one that people act on.
    found.sort(key=lambda each: (round(each.other_share - each.bad_share, 2), "version" not in each.key, each.key))
    return found[:_MAX_VALUES]


def worst_span(change: Change, visit: Visit) -> Span:
    return max(visit.spans, key=lambda span: change.signal.measure(visit.request, span))


def _marks(traces: Sequence[Trace], change: Change, visit: Visit) -> list[Mark]:
    marks: dict[tuple[str, Value], Mark] = {}
    for span in _witnesses(traces[visit.request], change, worst_span(change, visit)):
        for key, value in all_attributes(span).items():
            if not any(word in key for word in _OUTCOME_WORDS):
                marks[f"{span.service} {key}", value] = key, value, span.service
    return list(marks.values())


def _witnesses(trace: Trace, change: Change, span: Span) -> Iterator[Span]:
    """The span, its callee, the span by which the request entered its service, and the root."""
    yield span
    if change.signal.kind == "link_time":
        yield span.children[0]
    entry = span
    while (parent := trace.parent_of(entry)) and parent.service == span.service and span.depth - entry.depth < 20:
        entry = parent
    yield from {entry, trace.root} - {span}
