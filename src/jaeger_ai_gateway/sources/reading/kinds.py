"""The kinds of a service's spans, read from its traces. OpenSearch and Badger list the names without them."""

from collections import defaultdict
from collections.abc import Sequence

import attrs

from jaeger_ai_gateway.offload import compute
from jaeger_ai_gateway.parsing.times import HOUR_US, SECOND_US, now_us
from jaeger_ai_gateway.sources.cache import CachedSource
from jaeger_ai_gateway.sources.concurrently import fetch_each
from jaeger_ai_gateway.sources.reading.searcher import Searcher
from jaeger_ai_gateway.traces.query import TraceQuery, Window
from jaeger_ai_gateway.traces.span import Kind
from jaeger_ai_gateway.traces.trace import effort_of

# A short window is much quicker to search, and has the common names.
_LOOKBACKS_US = (300 * SECOND_US, 7 * 24 * HOUR_US)
_FIRST_TRACES = 50
_MAX_REQUESTS = 200


async def read_kinds(source: CachedSource, service: str, names: Sequence[str]) -> dict[str, set[Kind]]:
    """A name of which no span was found is left out. Needs a `fair_share()`."""
    kinds: defaultdict[str, set[Kind]] = defaultdict(set)
    searcher = await Searcher.prepare(source, TraceQuery(window=Window.of_all_time()))

    async def look(search: TraceQuery) -> None:
        if search.span_name not in kinds:
            count = 1 if search.span_name else min(_FIRST_TRACES, searcher.affordable(0.05))
            traces = (await searcher.ask(search, search.window, count)).traces
            spans = (span for trace in traces for span in trace.spans if span.service == service)
            for name, kind in await compute(effort_of(traces), lambda: {(span.name, span.kind) for span in spans}):
                kinds[name].add(kind)

    for lookback_us in _LOOKBACKS_US:
        recent = TraceQuery(window=Window(now_us() - lookback_us, now_us()), service=service)
        if any(name not in kinds for name in names):
            await look(recent)
    unseen = [attrs.evolve(recent, span_name=name) for name in names[: 100 * _MAX_REQUESTS] if name not in kinds]
    last = searcher.share.requests_left - _MAX_REQUESTS
    await fetch_each(unseen, look, lambda: searcher.share.requests_left > last)
    return dict(kinds)
