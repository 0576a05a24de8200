"""From traces to ranked, explained suspects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaeger_ai_gateway.analysis.operations import Operation
from jaeger_ai_gateway.analysis.root_cause.attributes import Comparison, Distinction, worst_span
from jaeger_ai_gateway.analysis.root_cause.changes import Candidate, candidates, changes
from jaeger_ai_gateway.analysis.root_cause.course import Course, course_of, onset_of
from jaeger_ai_gateway.analysis.root_cause.reasons import reason
from jaeger_ai_gateway.analysis.root_cause.signals import SignalKind, signals
from jaeger_ai_gateway.analysis.root_cause.suspects import Suspect, suspects
from jaeger_ai_gateway.analysis.root_cause.visits import Visits
from jaeger_ai_gateway.analysis.sample import Draw
from jaeger_ai_gateway.traces.trace import Trace

_MAX_SUSPECTS = 5
_EXAMPLES = 3
# Where a change of unknown onset is looked for, as shares of the requests. One found near it is then traced back.
_TRIAL_SPLITS = (0.5, 0.2, 0.8, 0.95)
# People ask about more time than the incident took, so it may also begin at these shares of their window.
_LATE_SPLITS = (0.33, 0.6, 0.8)
# Of a suspect that the service asked about does not wait for.
_ELSEWHERE = 0.25


class Explained(NamedTuple):
    operation: Operation
    kind: SignalKind
    score: float
    reason: str
    course: Course
    distinctions: list[Distinction]
    example_trace_ids: list[str]
    baseline_trace_id: str  # A good request of the same kind as the first example; empty if there is none.


class Verdict(NamedTuple):
    suspects: list[Explained]  # The first few.
    suspect_count: int
    split: int  # The position of the first request that was not baseline.
    comparable_count: int  # How many of those are of a kind that the baseline has too.


def find_suspects(draws: Sequence[Draw], split: int | None, service: str = "") -> Verdict:
    """The traces before `split` are the baseline. Without it they are in order of time, and the onset is searched.

    A trace's chance of being drawn may depend on its time or on what it holds, but not on both.
    """
    visits = Visits(draws)
    traces = visits.traces
    tested = candidates(visits, signals(visits))
    if split is None:
        split, ranked = _search(visits, tested)
    else:
        later = [split + int(share * (len(traces) - split)) for share in _LATE_SPLITS]
        ranked = _at(visits, tested, {split: 0.4} | {each: 0.6 / len(later) for each in later if each > split}, split)
    if service:
        ranked = [
            each if _serves(traces, each, service) else each._replace(score=each.score * _ELSEWHERE) for each in ranked
        ]
        ranked.sort(key=lambda suspect: -suspect.score)
    explained: list[Explained] = []
    while ranked and len(explained) < _MAX_SUSPECTS:
        suspect = ranked.pop(0)
        comparison = Comparison(traces, suspect.blames[0].change)
        if not comparison.is_mix():
            explained.append(_explain(visits, split, suspect, comparison.distinctions()))
    known = set(visits.root_contexts[:split])
    comparable = sum(context in known for context in visits.root_contexts[split:])
    return Verdict(explained, len(explained) + len(ranked), split, comparable)


def _at(visits: Visits, tested: list[Candidate], splits: Mapping[int, float], earliest: int) -> list[Suspect]:
    return suspects(visits, changes(visits, tested, splits, earliest))


def _search(visits: Visits, tested: list[Candidate]) -> tuple[int, list[Suspect]]:
    count = len(visits.traces)
    ranked = _at(visits, tested, {int(share * count): 1 / len(_TRIAL_SPLITS) for share in _TRIAL_SPLITS}, 0)
    if not ranked:
        return count // 2, []
    change = ranked[0].blames[0].change
    for onset in (onset_of(change), change.split):
        if ranked := _at(visits, tested, {onset: 1}, 0):
            break
    return onset, ranked


def _serves(traces: Sequence[Trace], suspect: Suspect, service: str) -> bool:
    """Whether the suspect is that service, or is called by it."""
    blame = suspect.blames[0]
    visit = blame.change.bad[0]
    trace, span = traces[visit.request], worst_span(blame.change, visit)
    while span.service != service and (parent := trace.parent_of(span)):
        span = parent
    return service in (span.service, blame.operation.service)


def _explain(visits: Visits, split: int, suspect: Suspect, marks: list[Distinction]) -> Explained:
    traces, blame = visits.traces, suspect.blames[0]
    change, course = blame.change, course_of(blame.change)
    # The middle ones, since the very worst may be an outlier with a cause of its own.
    middle = max(0, (len(change.bad) - _EXAMPLES) // 2)
    examples = change.bad[middle : middle + _EXAMPLES]
    alike = [traces[visit.request] for visit in change.baseline if visit.context == examples[0].context]
    alike.sort(key=lambda trace: trace.end_us - trace.start_us)
    return Explained(
        blame.operation,
        change.signal.kind,
        suspect.score,
        reason(visits, split, suspect, course, marks),
        course,
        marks,
        [traces[visit.request].trace_id for visit in examples],
        alike[len(alike) // 2].trace_id if alike else "",
    )
