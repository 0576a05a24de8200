"""Jaeger over HTTP, from 1.31 on."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import attrs

from jaeger_ai_gateway.analysis.dependencies import Dependencies
from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.summary import TraceSummary, summarize
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted
from jaeger_ai_gateway.parsing.times import LATEST_US
from jaeger_ai_gateway.sources.adjustments import Adjustments
from jaeger_ai_gateway.sources.jaeger_api import ApiDetector, JaegerApi
from jaeger_ai_gateway.sources.jaeger_http import JaegerHttp, Refused, RouteMissing
from jaeger_ai_gateway.sources.jaeger_messages import (
    DependenciesReply,
    OperationsReply,
    ServicesReply,
    SummariesReply,
    as_raw,
    classic_parameters,
    old_v3_parameters,
    v3_parameters,
)
from jaeger_ai_gateway.sources.offload import BYTES_PER_SPAN, compute
from jaeger_ai_gateway.sources.source import Operation, ServiceRequired, SourceError, TraceNotFound
from jaeger_ai_gateway.traces.decoding import NotTraces, decode_traces
from jaeger_ai_gateway.traces.ids import TRACE_ID_DIGITS, canonical_id, is_hex
from jaeger_ai_gateway.traces.span import KINDS
from jaeger_ai_gateway.traces.trace import Trace

T = TypeVar("T")


@attrs.frozen
class JaegerSource:
    _http: JaegerHttp
    _detector: ApiDetector = attrs.field(factory=ApiDetector)
    _adjustments: Adjustments = attrs.Factory(
        lambda self: Adjustments(are_needed=not self._http.config.raw_traces), takes_self=True
    )

    extent = None

    def with_credentials(self, headers: Mapping[str, str]) -> "JaegerSource":
        return JaegerSource(attrs.evolve(self._http, credentials=headers), self._detector, self._adjustments)

    async def probe(self) -> str:
        """Asks again which API Jaeger has, and names it."""
        api = await self._detector.detect(self._http)
        await self.services()
        return "v3 search" if api.searches_with_v3 else "classic search"

    async def services(self) -> list[str]:
        reply = await self._with_api(lambda api: self._http.get_as(ServicesReply, f"{_prefix(api)}/services"))
        return [self._http.masker.name(name) for name in reply.data or reply.services or ()]

    async def operations(self, service: str) -> list[Operation]:
        reply = await self._with_api(
            lambda api: self._http.get_as(OperationsReply, f"{_prefix(api)}/operations", {"service": service})
        )
        kinds = {str(kind): kind for kind in KINDS}
        return [
            Operation(self._http.masker.name(each.name), kinds.get(each.span_kind.lower(), "internal"))
            for each in reply.data or reply.operations or ()
        ]

    async def trace(self, trace_id: str) -> Trace:
        if len(trace_id) != TRACE_ID_DIGITS or not is_hex(trace_id):
            raise InvalidInput(f"trace_id: {quoted(trace_id)} is not a trace id of up to 32 hexadecimal digits")
        traces = await self._with_api(
            lambda api: self._traces(
                "/api/v3/traces/{id}" if api.fetches_with_v3 else "/api/traces/{id}", item=trace_id
            )
        )
        for trace in traces:
            if trace.trace_id == trace_id:
                return trace
        raise TraceNotFound(f"Jaeger has no trace {trace_id}; it may have expired or not have been sampled")

    async def find_traces(self, query: TraceQuery, limit: int) -> list[Trace]:
        if query.attributes and (await self._detector.current(self._http)).searches_with_v3:
            await self._detector.detect(self._http)  # A Jaeger rolled back since would drop the filter silently.
        return await self._with_api(
            lambda api: (
                self._search_v3(self._traces, "/api/v3/traces", query, limit)
                if api.searches_with_v3
                else self._search_classic(query, limit)
            )
        )

    async def find_summaries(self, query: TraceQuery, limit: int) -> list[TraceSummary]:
        async def find(api: JaegerApi) -> list[TraceSummary]:
            if api.searches_with_v3:
                return await self._search_v3(self._summaries, "/api/v3/trace-summaries", query, limit)
            return [summarize(trace) for trace in await self._search_classic(query, limit)]

        return await self._with_api(find)

    async def dependencies(self, window: Window) -> Dependencies:
        end_ms = -(-window.end_us // 1000)
        parameters = {"endTs": end_ms, "lookback": max(1, end_ms - window.start_us // 1000)}
        mask = self._http.masker.name
        calls: Dependencies = Counter()
        for link in (await self._http.get_as(DependenciesReply, "/api/dependencies", parameters)).data or ():
            if link.parent != link.child:  # Some stores count calls within a service, and some do not.
                calls[mask(link.parent), mask(link.child)] += link.call_count
        return calls

    async def _with_api(self, request: Callable[[JaegerApi], Awaitable[T]]) -> T:
        try:
            return await request(await self._detector.current(self._http))
        except RouteMissing:
            # Jaeger may have been upgraded under the running gateway.
            return await request(await self._detector.detect(self._http))

    async def _search_classic(self, query: TraceQuery, limit: int) -> list[Trace]:
        if not query.service:
            raise ServiceRequired("Jaeger's classic search needs a service")
        try:
            return await self._traces("/api/traces", classic_parameters(query, limit))
        except Refused as refused:
            if "unsupported value" not in str(refused):
                raise
        # One NaN among the results fails the whole classic answer. The old v3 search can write it.
        traces = await self._traces("/api/v3/traces", old_v3_parameters(query, limit))
        matching = [trace for trace in traces if query.matches_trace(trace)] if query.attributes else traces
        if len(matching) < len(traces) == limit:
            raise SourceError("Jaeger cannot write a NaN in these results; drop attributes or shorten the window")
        return matching

    async def _search_v3(
        self, fetch: Callable[[str, Mapping[str, Any]], Awaitable[T]], route: str, query: TraceQuery, limit: int
    ) -> T:
        try:
            return await fetch(route, v3_parameters(query, limit))
        except Refused as refused:
            if not query.service and refused.status in (400, 500):
                raise ServiceRequired(str(refused)) from refused
            raise

    async def _traces(self, route: str, parameters: Mapping[str, Any] | None = None, *, item: str = "") -> list[Trace]:
        try:
            if self._adjustments.can_be_skipped:
                raw = await self._decoded(await self._http.get(route, as_raw(route, parameters or {}), item=item))
                if self._adjustments.accepts_raw(raw):
                    return raw
                del raw  # Two copies of a large trace need not be held at once.
            body = await self._http.get(route, parameters, item=item)
            self._adjustments.learn_from(body)
            return await self._decoded(body)
        except Refused as refused:
            if refused.status == 404:
                return []
            raise
        except NotTraces:
            return []  # `{"data": null}` or `{"result": {}}`.
        except InvalidInput as error:
            raise SourceError(f"Jaeger's answer to {route} is unreadable: {error}") from error

    async def _decoded(self, body: bytearray) -> list[Trace]:
        return await compute(len(body) // BYTES_PER_SPAN, decode_traces, body, self._http.masker)

    async def _summaries(self, route: str, parameters: Mapping[str, Any]) -> list[TraceSummary]:
        mask = self._http.masker.name
        return [
            TraceSummary(
                canonical_id(each.trace_id, TRACE_ID_DIGITS),
                mask(each.root_service_name),
                mask(each.root_operation_name),
                start_us := min(max(0, each.min_start_time_unix_nano // 1000), LATEST_US),
                max(start_us, each.max_end_time_unix_nano // 1000),
                each.span_count,
                sorted(mask(service.name) for service in each.services),
                each.error_span_count > 0,
            )
            for each in (await self._http.get_as(SummariesReply, route, parameters)).summaries
        ]


def _prefix(api: JaegerApi) -> str:
    return "/api/v3" if api.searches_with_v3 else "/api"
