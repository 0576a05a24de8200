"""Searches that no single request to a store can answer: across all services, and for errors anywhere."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

import attrs

from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.summary import TraceSummary
from jaeger_ai_gateway.parsing.times import format_instant
from jaeger_ai_gateway.sources.concurrently import fetch_each
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.sources.sampling import SAMPLE_SIZE, Report, sample_traces
from jaeger_ai_gateway.sources.source import ServiceRequired, SourceError, TraceSource
from jaeger_ai_gateway.traces.trace import Trace, count_spans

Result = TypeVar("Result", Trace, TraceSummary)

# How many of the newest traces are read in full when looking for errors: first a few, then more.
_SCAN_SIZES = (100, 1000)


class Found(NamedTuple, Generic[Result]):
    results: list[Result]  # Newest first.
    gap: str = ""  # What the search could not cover, as a sentence.


async def search(
    source: TraceSource, find: Callable[[TraceQuery, int], Awaitable[list[Result]]], query: TraceQuery, limit: int
) -> Found[Result]:
    """`find` is the source's `find_traces` or `find_summaries`. Where it needs a service, each one is asked."""
    try:
        return Found(_newest(await find(query, limit), limit))
    except ServiceRequired:
        services = sorted(await source.services())
    answers = await fetch_each(services, lambda service: find(attrs.evolve(query, service=service), limit))
    failures = {name: answer for name, answer in zip(services, answers, strict=True) if isinstance(answer, SourceError)}
    results = _newest((result for answer in answers if isinstance(answer, list) for result in answer), limit)
    if not failures:
        return Found(results)
    service, failure = next(iter(failures.items()))
    if not results:
        raise failure
    return Found(results, f"{len(failures)} of {len(services)} services failed, such as {service}: {failure}")


async def search_in_full(
    source: TraceSource, query: TraceQuery, limit: int, report: Report, *, with_errors: bool
) -> Found[Trace]:
    """Traces that meet even the filters that stores may ignore and, `with_errors`, have an error in any span.

    Jaeger's `error=true` filter is not enough. It looks only at the span that matches the other filters, misses
    either the status or the tag depending on the store, and finds nothing at all in 2.12's memory store. So the
    newest traces are read in full. That filter, and a sample of the rest of the window, only add older ones.
    """

    def wanted(traces: list[Trace]) -> list[Trace]:
        return [trace for trace in traces if (trace.errors or not with_errors) and query.matches_trace(trace)]

    async def among(traces: list[Trace]) -> list[Trace]:
        return await compute(count_spans(traces), wanted, traces)

    async def find(candidates: TraceQuery, size: int) -> tuple[Found[Trace], list[Trace]]:
        found = await search(source, source.find_traces, candidates, size)
        return found, await among(found.results)

    for size in _SCAN_SIZES:
        scanned, matching = await find(query.for_any_store(), size)
        if len(matching) >= limit or len(scanned.results) < size:
            return Found(matching[:limit], scanned.gap)
    _, indexed = await find(TraceQuery(window=query.window, attributes={"error": "true"}), _SCAN_SIZES[0])
    read_back_to = scanned.results[-1].start_us
    older = attrs.evolve(query, window=Window(min(query.window.start_us, read_back_to), read_back_to))
    sampled = (await sample_traces(source, older, SAMPLE_SIZE, report)).traces
    gap = (
        f"Only the newest {size} traces were read in full, back to {format_instant(read_back_to)}, and older ones "
        "were sampled. Set start_time_max to that time to read on."
    )
    return Found(_newest([*matching, *indexed, *await among(sampled)], limit), gap)


def _newest(results: Iterable[Result], limit: int) -> list[Result]:
    distinct = {result.trace_id: result for result in results}
    return sorted(distinct.values(), key=lambda result: (-result.start_us, result.trace_id))[:limit]
