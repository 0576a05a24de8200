"""Exported traces, held in memory."""

from collections.abc import Iterator, Mapping
from itertools import islice

from jaeger_ai_gateway.analysis.dependencies import Dependencies, count_dependencies
from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.summary import TraceSummary, summarize
from jaeger_ai_gateway.parsing.text import quoted
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.sources.source import Operation, TraceNotFound
from jaeger_ai_gateway.traces.trace import Trace, count_spans


class FileSource:
    def __init__(self, traces: list[Trace]) -> None:
        """There is at least one trace."""
        self._newest_first = sorted(traces, key=lambda trace: (-trace.start_us, trace.trace_id))
        self._by_id = {trace.trace_id: trace for trace in traces}
        self._span_count = count_spans(traces)
        self._operations: dict[str, list[Operation]] = {}
        for service, name, kind in {(span.service, span.name, span.kind) for trace in traces for span in trace.spans}:
            self._operations.setdefault(service, []).append(Operation(name, kind))
        self.extent = Window(self._newest_first[-1].start_us, max(trace.end_us for trace in traces))

    def with_credentials(self, headers: Mapping[str, str]) -> "FileSource":
        return self

    async def probe(self) -> str:
        return f"{len(self._by_id)} loaded"

    async def services(self) -> list[str]:
        return list(self._operations)

    async def operations(self, service: str) -> list[Operation]:
        return self._operations.get(service, [])

    async def trace(self, trace_id: str) -> Trace:
        if trace_id not in self._by_id:
            raise TraceNotFound(f"trace_id: the files hold no trace {quoted(trace_id)}; search_traces lists their ids")
        return self._by_id[trace_id]

    async def find_traces(self, query: TraceQuery, limit: int) -> list[Trace]:
        matching = filter(query.matches_trace, self._overlapping(query.window))
        return await compute(self._span_count, list, islice(matching, limit))

    async def find_summaries(self, query: TraceQuery, limit: int) -> list[TraceSummary]:
        return [trace.derived(summarize) for trace in await self.find_traces(query, limit)]

    async def dependencies(self, window: Window) -> Dependencies:
        return await compute(self._span_count, count_dependencies, self._overlapping(window))

    def _overlapping(self, window: Window) -> Iterator[Trace]:
        start, end = window
        return (trace for trace in self._newest_first if trace.start_us <= end and trace.end_us >= start)
