"""Decides which signals really rose. One test and one set of thresholds serve every kind of signal.

Each visit gets a harm: how far its value lies above the healthy level of its context, as a share of the request.
For each step of a ladder of harms, the test asks whether visits above that step have become commoner. So it finds a
shift of all requests and a fault in a few alike, and assumes nothing about the shape of the distribution.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jaeger_ai_gateway.analysis.quantiles import quantile, weighted_quantile
from jaeger_ai_gateway.analysis.root_cause.signals import Signal
from jaeger_ai_gateway.analysis.root_cause.significance import Table, chance, z_score
from jaeger_ai_gateway.analysis.root_cause.visits import HEALTHY_QUANTILE, Visit, Visits

# The chance of any suspect at all when nothing has changed is at most this.
FALSE_ALARM_RATE = 0.05
# A change must cost the requests that it hits this share of their time, and raise the signal by this ratio.
MIN_HARM = 0.05
MIN_RATIO = 1.25
_LADDER = tuple(MIN_HARM * 2 ** (step / 2) for step in range(32))
_MIN_BAD = 3
# Below this no step can pass, so the exact test is spared.
_MIN_Z = 1.5


class _Stratum(NamedTuple):
    """The visits of one context."""

    positions: list[int]  # In the signal's visits, and so in the order of the requests.
    requests: list[int]
    harms: list[float]
    cost: float  # The harm of one unit of the signal.


class Candidate(NamedTuple):
    signal: Signal
    strata: list[_Stratum]
    stakes: dict[float, float]  # For each step that parts the visits in a new way, how much harm lies above it.


class Change(NamedTuple):
    signal: Signal
    bad: list[Visit]  # After the split and above the step, the worst first.
    good: list[Visit]  # After the split and below it.
    baseline: list[Visit]  # Before the split and below it.
    baseline_bad: list[Visit]
    rank: float  # The quantile at which the signal is compared: the middle of the bad visits.
    before: float
    after: float
    harm: float  # To a request that is hit, as a share of its time.
    hit_count: float  # How many more visits are bad than the baseline would have it.
    chance: float


def candidates(visits: Visits, signals: Iterable[Signal]) -> list[Candidate]:
    """The signals that vary enough to matter, wherever the requests are split."""
    found = []
    for signal in signals:
        strata = list(_strata(visits, signal))
        harms = sorted([harm for stratum in strata for harm in stratum.harms if harm >= MIN_HARM])
        stakes: dict[float, float] = {}
        steps: dict[int, float] = {}
        for step in _LADDER:
            if (above := len(harms) - bisect_left(harms, step)) < _MIN_BAD:
                break
            first = steps.setdefault(above, step)
            stakes[first] = stakes.get(first, 0) + math.sqrt(above) * severity(step) ** 2
        if stakes:
            found.append(Candidate(signal, strata, stakes))
    return found


def changes(tested: Sequence[Candidate], split: int, false_alarm_rate: float) -> list[Change]:
    """Compares the requests from position `split` on with those before.

    The allowance for false alarms is shared among all steps of all signals by what is at stake in each. So a delay of
    seconds needs fewer requests to be believed than one of a few percent.
    """
    total = sum(sum(candidate.stakes.values()) for candidate in tested)
    found = (_change(candidate, split, false_alarm_rate / total) for candidate in tested)
    return [change for change in found if change]


def severity(harm: float) -> float:
    """From 0 to 1: the share of a request's time that is due to the harm."""
    return harm / (1 + harm)


def _strata(visits: Visits, signal: Signal) -> Iterator[_Stratum]:
    seen, values = signal.visits, signal.values
    groups: defaultdict[object, list[int]] = defaultdict(list)
    contexts = [visit.context for visit in seen]
    for position, key in enumerate(zip(contexts, signal.also, strict=True) if signal.also else contexts):
        groups[key].append(position)
    for positions in groups.values():
        if len(positions) > 1:
            own = [values[position] for position in positions]
            healthy = quantile(sorted(own), HEALTHY_QUANTILE)
            cost: float = quantile(sorted([len(seen[position].spans) for position in positions]), 0.5)
            if signal.unit_us is not None:
                cost *= signal.unit_us / visits.request_time[contexts[positions[0]]]
            requests = [seen[position].request for position in positions]
            yield _Stratum(positions, requests, [(value - healthy) * cost for value in own], cost)


def _change(candidate: Candidate, split: int, allowance: float) -> Change | None:
    cuts = ((stratum, bisect_left(stratum.requests, split)) for stratum in candidate.strata)
    strata = [(stratum, cut) for stratum, cut in cuts if 0 < cut < len(stratum.requests)]
    sides = [(sorted(stratum.harms[:cut]), sorted(stratum.harms[cut:])) for stratum, cut in strata]
    leaning = []
    for step, stake in candidate.stakes.items():
        tables = [
            Table(
                len(before), len(after), len(before) - bisect_left(before, step), len(after) - bisect_left(after, step)
            )
            for before, after in sides
        ]
        if (z := z_score(tables)) > _MIN_Z:
            leaning.append((z, step, stake, tables))
    for _, step, stake, tables in sorted(leaning, reverse=True):
        if (likelihood := chance(tables)) <= allowance * stake:
            change = _measure(candidate.signal, strata, step, tables, likelihood)
            if change.harm >= MIN_HARM and change.after >= MIN_RATIO * change.before and len(change.bad) >= _MIN_BAD:
                return change
    return None


def _measure(
    signal: Signal, strata: list[tuple[_Stratum, int]], step: float, tables: list[Table], likelihood: float
) -> Change:
    bad: list[tuple[float, int]] = []
    good: list[Visit] = []
    baseline: list[Visit] = []
    baseline_bad: list[Visit] = []
    # The contexts in which nothing became worse would only blur the figures. The baseline is weighted to the same mix.
    before: list[tuple[float, float]] = []
    after: list[tuple[float, float]] = []
    hit_count = bad_count = cost = 0.0
    for (stratum, cut), table in zip(strata, tables, strict=True):
        for at, (position, harm) in enumerate(zip(stratum.positions, stratum.harms, strict=True)):
            if harm < step:
                (baseline if at < cut else good).append(signal.visits[position])
            elif at >= cut:
                bad.append((-harm, position))
            else:
                baseline_bad.append(signal.visits[position])
        surplus = table.bad_after - table.bad_before * table.after / table.before
        hit_count += surplus
        if surplus > 0:
            before += ((signal.values[position], table.after / table.before) for position in stratum.positions[:cut])
            after += ((signal.values[position], 1) for position in stratum.positions[cut:])
            bad_count += table.bad_after
            cost += table.bad_after * stratum.cost
    rank = 1 - bad_count / len(after) / 2
    was, now = weighted_quantile(before, rank), weighted_quantile(after, rank)
    return Change(
        signal,
        [signal.visits[position] for _, position in sorted(bad)],
        good,
        baseline,
        baseline_bad,
        rank,
        was,
        now,
        (now - was) * cost / bad_count,
        hit_count,
        likelihood,
    )
