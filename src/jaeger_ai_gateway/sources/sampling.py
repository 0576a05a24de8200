"""A bounded sample of whole traces, spread over a window.

A store answers a search with its newest matches and no count. So the window is cut into slices, and a slice that
fills its quota is cut again, until every slice has been read whole or the sample is large enough.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import pairwise, product
from typing import Literal, NamedTuple

import attrs

from jaeger_ai_gateway.analysis.quantiles import spread
from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.sources.concurrently import fetch_each
from jaeger_ai_gateway.sources.source import ServiceRequired, SourceError, TraceSource
from jaeger_ai_gateway.traces.trace import Trace, count_spans

_SLICES = 24
# Small searches first find how large traces are, and where in the window there are any.
_PROBE_SLICES, _PROBE_QUOTA, _PROBE_ROUNDS = 8, 3, 3
_FULL_ROUNDS = 3
# Another round would read most of the sample again.
_ENOUGH = 0.6
# Where each service is asked by itself, the same traces come back several times. This bounds that waste.
_MAX_REREADING = 2


Report = Callable[[float], Awaitable[None]]
# From most to least, which is also their alphabetical order.
# `entries`: all traces that start where traces were seen to start. Asking every other service would cost too much.
Coverage = Literal["all", "entries", "part"]


class SampleSize(NamedTuple):
    traces: int
    spans: int


SAMPLE_SIZE = SampleSize(traces=2000, spans=100_000)


class Sample(NamedTuple):
    traces: list[Trace]  # Oldest first.
    coverage: Coverage


async def sample_traces(source: TraceSource, query: TraceQuery, size: SampleSize, report: Report) -> Sample:
    """`report` is told the share of the work that is done. The caller applies the filters that stores may ignore."""
    sampler = _Sampler(source, query.for_any_store(), size)
    coverage = await sampler.run(report)
    traces = oldest_first(sampler.held.values())
    kept = _within(traces, size)
    await report(1)
    return Sample(kept, coverage if len(kept) == len(traces) else "part")


def oldest_first(traces: Iterable[Trace]) -> list[Trace]:
    return sorted(traces, key=lambda trace: (trace.start_us, trace.trace_id))


@attrs.define
class _Sampler:
    _source: TraceSource
    _query: TraceQuery
    _size: SampleSize
    held: dict[str, Trace] = attrs.field(factory=dict)
    _mean_spans: float = 1
    _found_by: Counter[str] = attrs.field(factory=Counter)  # How many traces each service gave in the last round.

    async def run(self, report: Report) -> Coverage:
        try:
            newest = await self._source.find_traces(self._query, _PROBE_QUOTA)
        except ServiceRequired:
            return await self._run_by_service(report)
        self._measure(newest)
        if len(newest) < _PROBE_QUOTA:
            self._hold(newest)
            return "all"
        return "all" if await self._read_slices([self._query.service], report) else "part"

    async def _run_by_service(self, report: Report) -> Coverage:
        """Every trace has a root, so asking the services where traces start finds each once, however many it calls."""
        services = sorted(await self._source.services())
        probes = await self._search([(service, self._query.window, _PROBE_QUOTA) for service in services])
        seen = [trace for probe in probes for trace in probe]
        self._measure(seen)
        matching = [service for service, probe in zip(services, probes, strict=True) if probe]
        is_filtered = self._query != TraceQuery(window=self._query.window)
        roots = {trace.root.service for trace in seen}
        asked = [service for service in matching if is_filtered or service in roots] or matching
        if not await self._read_slices(asked, report):
            return "part"
        # The other services may start a few traces too, such as those of a nightly job.
        self._hold(seen)
        others = [service for service in matching if service not in asked]
        touching = Counter(service for trace in self.held.values() for service in {s.service for s in trace.spans})
        if sum(touching[service] for service in others) > _MAX_REREADING * self._affordable:
            return "entries"
        spare = max(1, self._affordable // max(1, len(others)))
        searches = [(service, self._query.window, touching[service] + spare) for service in others]
        answers = await self._search(searches)
        self._hold(trace for answer in answers for trace in answer)
        is_whole = all(len(answer) < limit for answer, (_, _, limit) in zip(answers, searches, strict=True))
        return "all" if is_whole else "part"

    async def _read_slices(self, services: Sequence[str], report: Report) -> bool:
        """Returns whether every slice was read whole."""
        unread, settled = [self._query.window], set[str]()
        for _ in range(_PROBE_ROUNDS):
            if len(unread) > _PROBE_SLICES // 4 or self._affordable < _PROBE_SLICES * _PROBE_QUOTA * len(services):
                break
            unread = await self._read(services, _cut(unread, _PROBE_SLICES), _PROBE_QUOTA, settled)
        for done in range(_FULL_ROUNDS):
            await report((done + 1) / (_FULL_ROUNDS + 1))
            room = self._affordable - len(settled)
            if not unread or room <= 0 or (done and len(self.held) >= _ENOUGH * self._affordable):
                break
            # Traces of one instant cannot be cut apart, so the last round gives each slice all the room there is.
            is_last = done == _FULL_ROUNDS - 1
            slices = unread if is_last else _cut(unread, min(_SLICES, room))
            unread = await self._read(services, slices, math.ceil(room / len(slices)), settled)
        return not unread

    async def _read(
        self, services: Sequence[str], slices: Sequence[Window], quota: int, settled: set[str]
    ) -> list[Window]:
        """Returns the slices that hold more. The traces of the others are added to `settled`."""
        limits = {service: self._limit(service, quota, len(services)) for service in services}
        answers = await self._search([(service, each, limits[service]) for each, service in product(slices, services)])
        self._measure([trace for answer in answers for trace in answer])
        self._found_by.clear()
        unread = []
        for position, window in enumerate(slices):
            found = dict(zip(services, answers[position * len(services) : (position + 1) * len(services)], strict=True))
            full = [traces for service, traces in found.items() if len(traces) >= limits[service]]
            # Only back to here was every service read. Older traces would stand for the quiet services alone.
            horizon = max((min(trace.start_us for trace in traces) for traces in full), default=0)
            for service, traces in found.items():
                kept = [trace for trace in traces if trace.start_us >= horizon]
                self._found_by[service] += len(kept)
                self._hold(kept)
            if full:
                unread.append(window)
            else:
                settled.update(trace.trace_id for traces in found.values() for trace in traces)
        return unread

    def _limit(self, service: str, quota: int, service_count: int) -> int:
        share = (self._found_by[service] + 1) / (self._found_by.total() + service_count)
        return min(quota, _PROBE_QUOTA + math.ceil(_MAX_REREADING * quota * share))

    async def _search(self, searches: Sequence[tuple[str, Window, int]]) -> list[list[Trace]]:
        def find(search: tuple[str, Window, int]) -> Awaitable[list[Trace]]:
            service, window, limit = search
            return self._source.find_traces(attrs.evolve(self._query, service=service, window=window), limit)

        answers = []
        for answer in await fetch_each(searches, find):
            if isinstance(answer, SourceError):
                raise answer  # A sample with a hole in it would look like a change.
            answers.append(answer)
        return answers

    def _hold(self, traces: Iterable[Trace]) -> None:
        self.held.update((trace.trace_id, trace) for trace in traces)

    def _measure(self, traces: Sequence[Trace]) -> None:
        if known := {**self.held, **{trace.trace_id: trace for trace in traces}}:
            self._mean_spans = count_spans(known.values()) / len(known)

    @property
    def _affordable(self) -> int:
        return max(1, min(self._size.traces, int(self._size.spans / self._mean_spans)))


def _cut(windows: Sequence[Window], count: int) -> list[Window]:
    """About `count` slices in all. Neighbours share an instant, since stores differ on whether ends are included."""
    parts = math.ceil(count / max(1, len(windows)))
    slices = []
    for start, end in windows:
        edges = sorted({start + (end - start) * part // parts for part in range(parts + 1)})
        slices += [Window(max(start, low - 1), high) for low, high in pairwise(edges)] or [Window(start, end)]
    return slices


def _within(traces: list[Trace], size: SampleSize) -> list[Trace]:
    kept = list(spread(traces, size.traces))
    while len(kept) > 1 and (spans := count_spans(kept)) > size.spans:
        kept = list(spread(kept, max(1, len(kept) * size.spans // spans)))
    return kept
