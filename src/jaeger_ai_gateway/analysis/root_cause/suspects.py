"""Turns changes into blame. One fault moves many signals, and the service that they have in common is the suspect."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaeger_ai_gateway.analysis.failures import failures
from jaeger_ai_gateway.analysis.operations import Operation
from jaeger_ai_gateway.analysis.root_cause.attributes import worst_span
from jaeger_ai_gateway.analysis.root_cause.changes import Change, severity
from jaeger_ai_gateway.analysis.root_cause.visits import Visit, Visits

_HANDLED_ERROR_SEVERITY = 0.2
_MISSING_CALL_SEVERITY = 0.4


class Blame(NamedTuple):
    operation: Operation
    change: Change
    score: float
    remark: str = ""  # Why this operation, if it is not the one that was measured.


class Suspect(NamedTuple):
    score: float
    blames: list[Blame]  # Of one service and one kind of signal, the largest first.


def suspects(visits: Visits, found: list[Change], request_count: int) -> list[Suspect]:
    found = [change for change in found if not _is_routing(change)]
    scored = [(change, _severity(visits, change) * math.sqrt(change.hit_count / request_count)) for change in found]
    blames = list(_blame_links([each for each in scored if each[0].signal.kind == "link_time"]))
    for change, score in scored:
        if change.signal.kind != "link_time":
            blames.append(Blame(change.signal.call.operation, change, score))
    groups: defaultdict[tuple[str, str], list[Blame]] = defaultdict(list)
    for blame in sorted(blames, key=lambda blame: (-blame.score, blame.operation)):
        groups[blame.operation.service, blame.change.signal.kind].append(blame)
    ranked = [Suspect(min(1, math.hypot(*(blame.score for blame in group))), group) for group in groups.values()]
    return sorted(ranked, key=lambda suspect: -suspect.score)


def _severity(visits: Visits, change: Change) -> float:
    if change.signal.kind == "missing_calls":
        return _MISSING_CALL_SEVERITY
    if change.signal.kind == "errors":
        fatal = sum(_fails_request(visits, change, visit) for visit in change.bad) / len(change.bad)
        return fatal + (1 - fatal) * _HANDLED_ERROR_SEVERITY
    return severity(change.harm)


def _fails_request(visits: Visits, change: Change, visit: Visit) -> bool:
    trace, span = visits.traces[visit.request], worst_span(change, visit)
    return any(failure.culprit is span and failure.reach is trace.root for failure in trace.derived(failures))


def _is_routing(change: Change) -> bool:
    """A span that makes one call in place of another, as it always did for some requests, is a router."""
    if change.signal.kind not in ("more_calls", "missing_calls"):
        return False
    now, was = (
        sum(len(worst_span(change, visit).children) for visit in side) / max(1, len(side))
        for side in (change.bad, change.baseline)
    )
    return (now - was if change.signal.kind == "more_calls" else was - now) < 0.5


def _blame_links(scored: list[tuple[Change, float]]) -> Iterator[Blame]:
    """A slow network at one service slows the calls into it and out of it. A single slow link is the callee's."""
    while scored:
        peers: defaultdict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        inbound: Counter[str] = Counter()
        for change, score in scored:
            caller, callee = change.signal.call.operation.service, change.signal.call.target.service
            for service in (caller, callee):
                peers[service][caller, callee] = max(score, peers[service].get((caller, callee), 0))
            inbound[callee] += 1
        hub = max(sorted(peers), key=lambda service: (sum(peers[service].values()), inbound[service]))
        rest = []
        for change, score in scored:
            call = change.signal.call
            if hub in (call.operation.service, call.target.service):
                yield Blame(call.target if call.target.service == hub else call.operation, change, score)
            else:
                rest.append((change, score))
        scored = rest
