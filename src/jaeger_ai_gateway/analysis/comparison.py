"""How one trace differs from another, call by call.

Spans are matched by their path of operations from the root, since ids differ and siblings change places.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import attrs

from jaeger_ai_gateway.analysis.critical_path import blocks
from jaeger_ai_gateway.analysis.failures import failures
from jaeger_ai_gateway.analysis.operations import Call, call_of
from jaeger_ai_gateway.analysis.own_time import busy_time, longest_sequence, own_times
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

DifferenceKind = Literal["failing", "recovered", "added", "removed", "slower", "faster", "serialized"]

# Two runs of the same request always differ a little: by less than this ratio, or this share of the longer trace.
_MIN_RATIO = 1.25
_MIN_SHARE = 0.02


@attrs.define(eq=False)
class Place:
    """One path of calls. Each pair holds the baseline's and then the other trace's."""

    call: Call
    parent: "Place | None"
    spans: tuple[list[Span], list[Span]] = attrs.field(factory=lambda: ([], []))
    own_times: list[int] = attrs.field(factory=lambda: [0, 0])
    children: list["Place"] = attrs.field(factory=list)
    origins: tuple[Sequence[Span], Sequence[Span]] = ((), ())


class Difference(NamedTuple):
    kind: DifferenceKind
    place: Place
    delta_us: int


def differences(baseline: Trace, trace: Trace) -> list[Difference]:
    """New failures first, then by the time gained or lost. Each is reported where it starts, and not again above."""
    places: dict[tuple[Place | None, Call], Place] = {}
    for side, each in enumerate((baseline, trace)):
        _place_spans(each, side, places)
    least = _MIN_SHARE * max(each.end_us - each.start_us for each in (baseline, trace))
    found = [difference for place in places.values() for difference in _at(place, least)]
    told: Counter[Place | None] = Counter()
    for kind, place, delta_us in found:
        told[place.parent] += delta_us if kind == "serialized" else 0
    for place in filter(attrgetter("children"), places.values()):
        lost, one_call = _overlap_lost(place)
        if lost - told[place] >= max(1, least, one_call / 2):
            found.append(Difference("serialized", place, lost - told[place]))
    return sorted(found, key=lambda difference: (difference.kind != "failing", -abs(difference.delta_us)))


def _place_spans(trace: Trace, side: int, places: dict[tuple[Place | None, Call], Place]) -> None:
    placed: list[Place] = []
    for span, own in zip(trace.spans, trace.derived(own_times), strict=True):
        parent = trace.parent_of(span)
        key = placed[parent.index] if parent else None, call_of(span, parent)
        if not (place := places.get(key)):
            place = places[key] = Place(key[1], key[0])
            if place.parent:
                place.parent.children.append(place)
        place.spans[side].append(span)
        place.own_times[side] += own
        placed.append(place)
    origins: defaultdict[Place, list[Span]] = defaultdict(list)
    for failure in trace.derived(failures):
        origins[placed[failure.origin.index]].append(failure.origin)
    for place, spans in origins.items():
        place.origins = (place.origins[0], spans) if side else (spans, ())


def _at(place: Place, least: float) -> Iterator[Difference]:
    before, after = place.spans
    failed_before, failed_after = map(len, place.origins)
    if failed_after * max(1, len(before)) > failed_before * len(after) and failed_after > failed_before:
        yield Difference("failing", place, place.own_times[1] - place.own_times[0])
    elif failed_before and after and not failed_after:
        yield Difference("recovered", place, place.own_times[1] - place.own_times[0])

    parents_before, parents_after = map(len, place.parent.spans) if place.parent else (1, 1)
    # Calls that came or went with their parent are told once, at the parent.
    if len(after) * parents_before != len(before) * parents_after and len(after) != len(before):
        more = after if len(after) > len(before) else before
        mean = sum(span.duration_us for span in more) // len(more)
        yield Difference("added" if more is after else "removed", place, (len(after) - len(before)) * mean)
    if not (before and after):
        return

    mean_before, mean_after = place.own_times[0] / len(before), place.own_times[1] / len(after)
    delta = round((mean_after - mean_before) * min(len(before), len(after)))
    if abs(delta) >= least and max(mean_before, mean_after) > _MIN_RATIO * min(mean_before, mean_after):
        yield Difference("slower" if delta > 0 else "faster", place, delta)
    if len(before) == len(after) > parents_after:
        before, after = (sorted(spans, key=lambda span: span.start_us) for spans in place.spans)
        lost = busy_time(after) - busy_time(before)
        if lost >= least and longest_sequence(after) >= 2 * longest_sequence(before):
            yield Difference("serialized", place, lost)


def _overlap_lost(place: Place) -> tuple[int, int]:
    """The time lost since the calls that both traces make here run less side by side, and the shortest of them."""
    shared = [child for child in place.children if len(child.spans[0]) == len(child.spans[1])]
    if not shared or len(place.spans[0]) != len(place.spans[1]):
        return 0, 0
    busy, overlap, sequence = [0, 0], [0, 0], [0, 0]
    for side, parents in enumerate(place.spans):
        matched = {span for child in shared for span in child.spans[side]}
        for parent in parents:
            calls = [child for child in parent.children if child in matched and blocks(parent, child)]
            time = busy_time(calls)
            busy[side] += time
            overlap[side] += sum(call.duration_us for call in calls) - time
            sequence[side] += longest_sequence(calls)
    if sequence[1] <= sequence[0]:
        return 0, 0
    # Calls that became quicker lose overlap too, and slower ones add busy time. Only waiting in turn does both.
    shortest = min(span.duration_us for child in shared for span in child.spans[1])
    return min(busy[1] - busy[0], overlap[0] - overlap[1]), shortest
