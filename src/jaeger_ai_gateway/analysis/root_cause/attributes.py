"""The attribute values that set the bad requests apart: a version, a host, a customer."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jaeger_ai_gateway.analysis.attribute_counts import all_attributes
from jaeger_ai_gateway.analysis.quantiles import spread
from jaeger_ai_gateway.analysis.root_cause.changes import Change
from jaeger_ai_gateway.analysis.root_cause.significance import Table, chance
from jaeger_ai_gateway.analysis.root_cause.visits import Visit
from jaeger_ai_gateway.traces.span import Span, Value
from jaeger_ai_gateway.traces.trace import Trace

_MAX_VISITS_READ = 100
_FALSE_ALARM_RATE = 0.1
# A value must be on this share of the bad requests, and be this much rarer on the others.
_MIN_COVERAGE = 0.4
_MIN_CONTRAST = 0.3
_MAX_VALUES = 4
_MOSTLY = 0.7
# Of the share of a sort of request that is bad now, this much was before.
_AS_BAD = 0.6
_MAX_STEPS_UP = 20
# These describe a failure, and not who meets it.
_OUTCOME = re.compile("error|exception|status")

Mark = tuple[str, Value, str]  # A key, its value, and the service on whose span it is.


class Distinction(NamedTuple):
    key: str
    value: Value
    service: str
    bad_share: float
    other_share: float
    is_new: bool  # No request of the baseline has it.


class _Side(NamedTuple):
    """The marks of some visits, as far as they were read."""

    marks: Counter[Mark]
    read: int
    size: int

    def estimate(self, mark: Mark) -> float:
        """How many of all the visits have the mark."""
        return self.marks[mark] * self.size / max(1, self.read)


class Comparison:
    def __init__(self, traces: Sequence[Trace], change: Change) -> None:
        self._resource_keys: set[str] = set()
        self._bad, self._good, self._baseline_bad, self._baseline = (
            self._read(traces, change, visits)
            for visits in (change.bad, change.good, change.baseline_bad, change.baseline)
        )

    def distinctions(self) -> list[Distinction]:
        """The bad requests are held against the good ones beside them, and a new value against the baseline too."""
        bad, good, baseline = self._bad, self._good, self._baseline
        # Values that all or nearly no requests have cannot pass, and so take none of the allowance.
        read = bad.read + good.read + baseline.read
        tried = sum(
            _MIN_COVERAGE * bad.read <= count < read for count in (bad.marks + good.marks + baseline.marks).values()
        )
        found = []
        for mark, count in bad.marks.items():
            is_new = not baseline.marks[mark] and not self._baseline_bad.marks[mark]
            others, other_size = good.marks[mark], good.read + (baseline.read if is_new else 0)
            share, other_share = count / bad.read, others / other_size if other_size else 1
            is_clear = share >= _MIN_COVERAGE and share - other_share >= _MIN_CONTRAST
            if is_clear and chance([Table(other_size, bad.read, others, count)]) * tried <= _FALSE_ALARM_RATE:
                found.append(Distinction(*mark, share, other_share, is_new))
        # A restart changes many values at once, and the version is the one that people act on.
        found.sort(key=lambda each: (round(each.other_share - each.bad_share, 2), "version" not in each.key, str(each)))
        return found[:_MAX_VALUES]

    def is_mix(self) -> bool:
        """Whether the bad requests are of a sort that was as bad before, and has only become commoner."""
        for mark, count in self._bad.marks.items():
            was_bad = self._baseline_bad.estimate(mark)
            if was_bad and count >= _MOSTLY * self._bad.read and mark[0] not in self._resource_keys:
                is_bad = self._bad.estimate(mark)
                before = was_bad / (was_bad + self._baseline.estimate(mark))
                after = is_bad / (is_bad + self._good.estimate(mark))
                share_before = was_bad / before / (self._baseline_bad.size + self._baseline.size)
                share_after = is_bad / after / (self._bad.size + self._good.size)
                if share_before < _MOSTLY * share_after and before >= _AS_BAD * after:
                    return True
        return False

    def _read(self, traces: Sequence[Trace], change: Change, visits: list[Visit]) -> _Side:
        marks: Counter[Mark] = Counter()
        read = spread(visits, _MAX_VISITS_READ)
        for visit in read:
            spans = _witnesses(traces[visit.request], change, worst_span(change, visit))
            self._resource_keys.update(*(span.resource_attributes() for span in spans))
            marks.update({(key, value, span.service) for span in spans for key, value in all_attributes(span).items()})
        return _Side(
            Counter({mark: n for mark, n in marks.items() if not _OUTCOME.search(mark[0])}), len(read), len(visits)
        )


def worst_span(change: Change, visit: Visit) -> Span:
    return max(visit.spans, key=lambda span: change.signal.measure(visit.request, span))


def _witnesses(trace: Trace, change: Change, span: Span) -> set[Span]:
    """The span, its callee, the span by which the request entered its service, and the root."""
    entry = span
    for _ in range(_MAX_STEPS_UP):
        if (parent := trace.parent_of(entry)) and parent.service == span.service:
            entry = parent
        else:
            break
    return {span, entry, trace.root, *(span.children[:1] if change.call.callee else ())}
