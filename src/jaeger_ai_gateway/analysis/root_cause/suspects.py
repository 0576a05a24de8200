"""Turns changes into blame. One fault moves many signals, and the service that they have in common is the suspect."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaeger_ai_gateway.analysis.failures import failures, says_timeout
from jaeger_ai_gateway.analysis.operations import Call, Operation, destination_of, operation_of
from jaeger_ai_gateway.analysis.quantiles import spread
from jaeger_ai_gateway.analysis.root_cause.attributes import worst_span
from jaeger_ai_gateway.analysis.root_cause.changes import Change, severity
from jaeger_ai_gateway.analysis.root_cause.visits import Visit, Visits
from jaeger_ai_gateway.traces.span import Span

_HANDLED_ERROR_SEVERITY = 0.2
# Time says nothing of these. A request that is cut short has probably failed; a quick new call is only a sign.
_STRUCTURE_SEVERITY = {"missing_calls": 0.6, "new_calls": 0.2}
_HEARSAY = 0.8  # Of blame for a service whose own spans show nothing.
_DELAYS = ("own_time", "link_time")
_VISITS_READ, _MAX_SIBLINGS = 50, 50


class Blame(NamedTuple):
    operation: Operation
    change: Change
    score: float
    remark: str = ""  # Why this operation, if it is not the one that was measured.


class Suspect(NamedTuple):
    score: float
    blames: list[Blame]  # Of one service, the largest first.


def suspects(visits: Visits, found: list[Change]) -> list[Suspect]:
    scored = [(change, _score(visits, change)) for change in _telling(visits, found)]
    blames = list(_blame_links([each for each in scored if each[0].signal.kind == "link_time"]))
    for change, score in scored:
        if change.signal.kind == "errors":
            blames.append(_blame_error(visits, change, score))
        elif change.signal.kind == "service_time":
            blames.append(Blame(_end_at(change.call, change.signal.call.operation.service), change, score))
        elif change.signal.kind != "link_time":
            blames.append(Blame(change.call.operation, change, score))
        if change.signal.kind == "missing_calls":
            blames += _blame_neighbours(visits, change, score)
    groups: defaultdict[str, list[Blame]] = defaultdict(list)
    for blame in sorted(blames, key=lambda blame: (-blame.score, blame.operation)):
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
    reach = change.hit_count / (len(visits.traces) - change.split)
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
    return any(failure.culprit is span and failure.reach is trace.root for failure in trace.derived(failures))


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


def _blame_error(visits: Visits, change: Change, score: float) -> Blame:
    """A service that is down has no spans. Its callers' failed calls are matched with those that were answered."""

    def address(visit: Visit, span: Span) -> object:
        parent = visits.traces[visit.request].parent_of(span)
        siblings = parent.children[:_MAX_SIBLINGS] if parent else ()
        return parent and operation_of(parent), destination_of(span) or (span in siblings and siblings.index(span))

    failed = [(visit, worst_span(change, visit)) for visit in spread(change.bad, _VISITS_READ)]
    if late := _late_answers(visits, failed):
        return Blame(late, change, score, f"Its callee {late} answers in time, so the time is lost between.")
    unanswered = Counter(address(visit, span) for visit, span in failed if not span.children)
    if 2 * unanswered.total() > len(failed):
        ((wanted, _),) = unanswered.most_common(1)
        callees = Counter(
            visits.calls[visits.call_numbers[visit.request][span.index]].callee
            for visit in spread(change.baseline, _VISITS_READ)
            for span in visit.spans[:_MAX_SIBLINGS]
            if address(visit, span) == wanted
        )
        for callee, _ in callees.most_common(1):
            if callee:
                return Blame(callee, change, score, f"These calls used to reach {callee}, which has no span for them.")
    return Blame(change.call.operation, change, score)


def _late_answers(visits: Visits, failed: list[tuple[Visit, Span]]) -> Operation | None:
    """The callee, if most calls that fail time out although it answers."""
    callees = Counter(
        callee
        for visit, span in failed
        if (callee := visits.calls[visits.call_numbers[visit.request][span.index]].callee) and says_timeout(span)
    )
    return next((callee for callee, count in callees.items() if 2 * count > len(failed)), None)


def _blame_neighbours(visits: Visits, change: Change, score: float) -> Iterator[Blame]:
    """A span that stops early with no error may have had a bad answer to its last call, or given up on the next."""

    def calls(visit: Visit) -> list[Call]:
        numbers = visits.call_numbers[visit.request]
        return [visits.calls[numbers[child.index]] for child in worst_span(change, visit).children]

    def commonest(seen: list[Visit]) -> tuple[Call, ...]:
        return Counter(tuple(dict.fromkeys(calls(visit))) for visit in spread(seen, _VISITS_READ)).most_common(1)[0][0]

    made, usual = commonest(change.bad), commonest(change.baseline)
    if usual[: len(made) + 1] != (*made, change.signal.child):
        return
    if made and (last := made[-1].callee):
        yield Blame(last, change, score * _HEARSAY, f"It stops after the answer of {last}, which may be wrong.")
    if following := usual[len(made)].callee:
        yield Blame(following, change, score * _HEARSAY**2, f"It stops where it used to call {following}.")


def _end_at(call: Call, service: str) -> Operation:
    return call.target if call.target.service == service else call.operation


def _blame_links(scored: list[tuple[Change, float]]) -> Iterator[Blame]:
    """A slow network at one service slows the calls into it and out of it. A single slow link is the callee's."""
    while scored:
        peers: defaultdict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        inbound: Counter[str] = Counter()
        for change, score in scored:
            caller, callee = change.call.operation.service, change.call.target.service
            for service in (caller, callee):
                peers[service][caller, callee] = max(score, peers[service].get((caller, callee), 0))
            inbound[callee] += 1
        hub = max(sorted(peers), key=lambda service: (sum(peers[service].values()), inbound[service]))
        rest = []
        for change, score in scored:
            call = change.call
            if hub in (call.operation.service, call.target.service):
                yield Blame(_end_at(call, hub), change, score)
            else:
                rest.append((change, score))
        scored = rest
