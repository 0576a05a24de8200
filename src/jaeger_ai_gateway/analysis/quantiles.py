"""Quantiles by nearest rank, so that each is a value that was really seen."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")
Number = TypeVar("Number", int, float)

# Steps of the golden ratio cover a range evenly and, unlike a fixed stride, fall in with no period of the data.
GOLDEN_STEP = (math.sqrt(5) - 1) / 2


def quantile(ordered: Sequence[T], share: float) -> T:
    # Rounded first, because 0.07 * 100 is a little more than 7.
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)]


def weighted_quantiles(weighted: Iterable[tuple[Number, float]], *shares: float) -> list[Number]:
    """Takes at least one pair of a value and its weight."""
    weights: defaultdict[Number, float] = defaultdict(float)
    for value, weight in weighted:
        weights[value] += weight
    values = sorted(weights)
    totals = list(accumulate(weights[value] for value in values))
    return [values[bisect_left(totals, share * totals[-1] * (1 - 1e-12))] for share in shares]


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` of the items, from all over the sequence."""
    if len(items) <= count:
        return items
    positions = {int(step * GOLDEN_STEP % 1 * len(items)) for step in range(count)}
    return [items[position] for position in sorted(positions)]
