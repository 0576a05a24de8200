"""Scores changes, and gathers them by service: one fault moves many signals."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaeger_ai_gateway.analysis.root_cause.attributes import worst_span
from jaeger_ai_gateway.analysis.root_cause.blame import Blame, assign_blame
from jaeger_ai_gateway.analysis.root_cause.changes import Change, severity
from jaeger_ai_gateway.analysis.root_cause.visits import Visit, Visits

_HANDLED_ERROR_SEVERITY = 0.2
# Time says nothing of these. A request that is cut short has probably failed; a quick new call is only a sign.
_STRUCTURE_SEVERITY = {"missing_calls": 0.6, "new_calls": 0.2}
_DELAYS = ("own_time", "link_time")


class Suspect(NamedTuple):
    score: float
    blames: list[Blame]  # Of one service, the largest first.


def suspects(visits: Visits, found: list[Change]) -> list[Suspect]:
    scored = [(change, _score(visits, change)) for change in _telling(visits, found)]
    groups: defaultdict[str, list[Blame]] = defaultdict(list)
    for blame in sorted(assign_blame(visits, scored), key=lambda blame: (-blame.score, blame.operation)):
        groups[blame.operation.service].append(blame)
    return sorted(map(_suspect, groups.values()), key=lambda suspect: -suspect.score)


def _suspect(blames: list[Blame]) -> Suspect:
    """Delays add up. Other signals mostly tell of the same requests again."""
    delays = math.hypot(*(blame.score for blame in blames if blame.change.signal.kind in _DELAYS))
    return Suspect(min(1, max(delays, blames[0].score)), blames)


def _telling(visits: Visits, found: list[Change]) -> Iterator[Change]:
    """Leaves out the changes that say again what another says, and those that are only a change in the mix."""
    slowed = {
        operation.service
        for change in found
        if change.signal.kind in _DELAYS
        for operation in (change.call.operation, change.call.target)
    }
    repeated = {(change.call, change.signal.child) for change in found if change.signal.kind == "more_calls"}
    failing = {change.call.operation for change in found if change.signal.kind == "errors"}
    for change in found:
        kind, child = change.signal.kind, change.signal.child
        if kind == "missing_calls" and child and child.operation in failing:
            continue
        if kind == "service_time" and change.signal.call.operation.service in slowed:
            continue
        if kind == "new_calls" and (change.baseline_bad or (change.call, child) in repeated):
            continue
        if not (child and _is_routing(visits, change)):
            yield change


def _score(visits: Visits, change: Change) -> float:
    """How badly a request is hit, how many are, how unlike the baseline that is, and how sure."""
    reach = change.hit_weight / sum(visits.weights[change.split :])
    novelty = change.hit_count / len(change.bad)
    return _severity(visits, change) * math.sqrt(reach) * novelty / max(1, change.doubt)


def _severity(visits: Visits, change: Change) -> float:
    if change.signal.kind == "errors":
        fatal = sum(_fails_request(visits, change, visit) for visit in change.bad) / len(change.bad)
        return fatal + (1 - fatal) * _HANDLED_ERROR_SEVERITY
    if change.signal.kind == "more_calls":
        # One more call may be work that somebody asked for. Many more are a loop.
        return severity(change.harm) * severity(change.after - change.before)
    return _STRUCTURE_SEVERITY.get(change.signal.kind) or severity(change.harm)


def _fails_request(visits: Visits, change: Change, visit: Visit) -> bool:
    trace, span = visits.traces[visit.request], worst_span(change, visit)
    return any(failure.culprit is span and failure.reach is trace.root for failure in visits.failures[visit.request])


def _is_routing(visits: Visits, change: Change) -> bool:
    """A span that makes one call in place of another, and always had the choice, only passes requests on."""
    bad, baseline = (
        [(visit.request, worst_span(change, visit)) for visit in side] for side in (change.bad, change.baseline)
    )
    shapes = {
        frozenset(visits.call_numbers[request][child.index] for child in span.children) for request, span in baseline
    }
    if change.signal.kind != "missing_calls" and not change.baseline_bad and len(shapes) == 1:
        return False
    now, was = (sum(len(span.children) for _, span in side) / max(1, len(side)) for side in (bad, baseline))
    if change.signal.kind != "missing_calls":
        return now - was < 0.5
    # Nor has a request been cut short if it does more further down.
    now_below, was_below = (
        sum(visits.traces[request].last_below(span).index - span.index for request, span in side) / max(1, len(side))
        for side in (bad, baseline)
    )
    return was - now < 0.5 or now_below > was_below
