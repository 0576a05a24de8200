"""Notices that traces have stopped coming, which no comparison of the traces that came can show."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from jaeger_ai_gateway.parsing.times import SECOND_US
from jaeger_ai_gateway.traces.trace import Trace

_MIN_TRACES = 10
# Spans are exported in batches, and clocks differ.
_MIN_SILENCE_US = 60 * SECOND_US
# Requests that come at random leave such a gap once in 20,000.
_MEAN_GAPS = 10


class Silence(NamedTuple):
    service: str  # Empty for all.
    since_us: int
    usual_gap_us: int | None  # A sample does not show it.


def silences(traces: Sequence[Trace], until_us: int, service: str, is_sample: bool) -> list[Silence]:
    """Of all the traces, or else of each service in which some start. They are oldest first."""
    if whole := _silence(service, traces, until_us, is_sample):
        return [whole]
    if service or is_sample:  # A sample may pass a quiet service by.
        return []
    by_entry: defaultdict[str, list[Trace]] = defaultdict(list)
    for trace in traces:
        by_entry[trace.root.service].append(trace)
    found = (_silence(name, own, until_us, is_sample) for name, own in by_entry.items())
    silent = [each for each in found if each]
    # A service also stands at the top of a trace whose start was lost.
    last_seen = {span.service: trace.start_us for trace in traces for span in trace.spans} if silent else {}
    return [each for each in silent if last_seen[each.service] <= each.since_us]


def _silence(service: str, traces: Sequence[Trace], until_us: int, is_sample: bool) -> Silence | None:
    if len(traces) < _MIN_TRACES:
        return None
    gaps = sorted(later - earlier for earlier, later in pairwise(sorted(trace.start_us for trace in traces)))
    mean, since = sum(gaps) // len(gaps), max(trace.end_us for trace in traces)
    # Work that comes in bursts has long gaps again and again; a single one was an outage.
    if until_us - since <= max(_MIN_SILENCE_US, _MEAN_GAPS * mean, 2 * gaps[-2]):
        return None
    return Silence(service, since, None if is_sample else mean)
