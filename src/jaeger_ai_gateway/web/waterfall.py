"""A whole trace for the console's waterfall, and one span in full: under the tools' scope, tenancy and masking."""

from collections.abc import Callable

import structlog
from starlette.responses import Response

from jaeger_ai_gateway.access.caller import TELEMETRY
from jaeger_ai_gateway.access.quota import Quota
from jaeger_ai_gateway.analysis.critical_path import critical_path
from jaeger_ai_gateway.analysis.diagnosis.findings import findings
from jaeger_ai_gateway.config.fields import MIB
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import clipped, quoted
from jaeger_ai_gateway.parsing.times import format_instant
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.tools.telemetry.arguments import parse_span_id, parse_trace_id
from jaeger_ai_gateway.tools.telemetry.details import fitted_details
from jaeger_ai_gateway.tools.telemetry.notes import trace_fields
from jaeger_ai_gateway.tools.tool import ToolContext
from jaeger_ai_gateway.traces.trace import Trace
from jaeger_ai_gateway.web.exchange import Endpoint, Exchange, HttpError, json_response

_TRACE_PATH = "/api/ai/traces/(?P<trace_id>[^/]+)"
_MAX_NAME_LENGTH = 300  # The span's details have the rest.
_MAX_DETAILS_SIZE = 2 * MIB
_MAX_FINDINGS = 50

_log = structlog.get_logger()


class Waterfall:
    def __init__(self, quota: Quota) -> None:
        self._quota = quota
        self.endpoints = [
            Endpoint(path=_TRACE_PATH, handle=self._trace, scopes=(TELEMETRY,), needs_tenant=True),
            Endpoint(
                path=f"{_TRACE_PATH}/spans/(?P<span_id>[^/]+)",
                handle=self._span,
                scopes=(TELEMETRY,),
                needs_tenant=True,
            ),
        ]

    async def _trace(self, exchange: Exchange) -> Response:
        return await self._reply(exchange, _whole)

    async def _span(self, exchange: Exchange) -> Response:
        span_id = parse_span_id(exchange.parameters["span_id"])
        return await self._reply(exchange, lambda _, trace: _details(trace, span_id))

    async def _reply(self, exchange: Exchange, describe: Callable[[ToolContext, Trace], JsonObject]) -> Response:
        if not exchange.config.ai.mcp.enabled:
            raise HttpError(404, "the gateway reads no traces, since ai.mcp.enabled is false")
        trace_id, context = parse_trace_id(exchange.parameters["trace_id"]), exchange.shared_route().context
        with self._quota.slot(context.caller, context.config.limits):
            trace = await context.source.trace(trace_id)
            response = await compute(len(trace.spans), lambda: json_response(describe(context, trace)))
        _log.info(
            "trace viewed",
            viewed_trace_id=trace_id,
            caller=context.caller.name,
            tenant=context.caller.tenant or None,
            reply_bytes=len(response.body),
        )
        return response


def _whole(context: ToolContext, trace: Trace) -> JsonObject:
    zero = trace.start_us
    return {
        **trace_fields(context, trace),
        "start_time": format_instant(zero),
        "duration_us": trace.end_us - zero,
        "root_index": trace.root.index,
        "spans": [
            {
                "span_id": span.span_id,
                "depth": span.depth,
                "service": clipped(span.service, _MAX_NAME_LENGTH),
                "span_name": clipped(span.name, _MAX_NAME_LENGTH),
                "start_offset_us": span.start_us - zero,
                "duration_us": span.duration_us,
                "status": span.status,
            }
            for span in trace.spans
        ],
        "critical_path": [(span.index, start - zero, end - zero) for span, start, end in trace.derived(critical_path)],
        "findings": [
            {"kind": each.kind, "index": each.span.index, "impact_us": each.impact_us, "evidence": each.evidence}
            for each in trace.derived(findings)[:_MAX_FINDINGS]
        ],
    }


def _details(trace: Trace, span_id: str) -> JsonObject:
    """Several spans may share an id, so each comes with its place in the trace."""
    if span_id not in trace.by_id:
        raise HttpError(404, f"the trace has no span {quoted(span_id)}")
    spans = trace.shared_ids.get(span_id, [trace.by_id[span_id]])
    details, is_shortened = fitted_details(trace, spans, _MAX_DETAILS_SIZE)
    rows = [{"index": span.index, **detail} for span, detail in zip(spans, details, strict=False)]
    return {"spans": rows, "truncated": is_shortened}
