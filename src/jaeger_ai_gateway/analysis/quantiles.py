"""Quantiles by nearest rank, so that each is a value that was really seen."""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import TypeVar

T = TypeVar("T")


def quantile(ordered: Sequence[T], share: float) -> T:
    # Rounded first, because 0.07 * 100 is a little more than 7.
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)]


def weighted_quantile(weighted: Iterable[tuple[float, float]], share: float) -> float:
    """Takes at least one pair of a value and its weight."""
    ordered = sorted(weighted, key=itemgetter(0))
    remaining = share * sum(weight for _, weight in ordered)
    for value, weight in ordered:
        remaining -= weight
        if remaining <= 1e-9:
            return value
    return ordered[-1][0]


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` of the items, from all over the sequence."""
    if len(items) <= count:
        return items
    # Steps of the golden ratio cover it evenly and, unlike a fixed stride, fall in with no period of the data.
    positions = {int(step * 0.6180339887498949 % 1 * len(items)) for step in range(count)}
    return [items[position] for position in sorted(positions)]
