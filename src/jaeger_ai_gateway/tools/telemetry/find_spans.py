from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import Annotated

import attrs

from jaeger_ai_gateway.analysis.own_time import own_time
from jaeger_ai_gateway.analysis.query import Window
from jaeger_ai_gateway.parsing.forms import Count, one_of
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import LATEST_US, format_instant
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.tools.telemetry.arguments import OptionalTraceId, SearchFilters
from jaeger_ai_gateway.tools.telemetry.budget import paging, room_beside, take_fitting
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.telemetry.notes import trace_fields
from jaeger_ai_gateway.tools.telemetry.rows import short, span_fields
from jaeger_ai_gateway.tools.telemetry.samples import (
    hint_field,
    matching_spans,
    sample_fields,
    sample_hint,
    sample_matches,
)
from jaeger_ai_gateway.tools.tool import ToolCall
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

_DEFAULT_LIMIT = 20
_ORDERS: dict[str, Callable[[Span], int]] = {
    "duration": lambda span: span.start_us - span.end_us,
    "self_time": lambda span: -own_time(span),
    "start_time": lambda span: span.start_us,
    "newest": lambda span: -span.start_us,
}


@attrs.frozen(kw_only=True)
class Arguments(SearchFilters):
    trace_id: OptionalTraceId = None
    sort: Annotated[str, one_of(*_ORDERS)] = "duration"
    limit: Count = 0
    offset: Count = 0


@telemetry_tool
async def find_spans(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Lists the spans that match, in one trace or across traces, longest first by default. Filters as in
    search_traces, except that with_errors keeps only failed spans."""
    if arguments.with_errors:
        arguments.query(call.context)  # Refuses a conflict with `attributes`, before it is written over.
        arguments = attrs.evolve(arguments, attributes={**arguments.attributes, "error": "true"})
    if arguments.trace_id:
        by_trace, fields, hint = await _in_trace(call, arguments, arguments.trace_id)
    else:
        matches = await sample_matches(call, arguments)
        by_trace, hint = matches.by_trace, await sample_hint(call, matches)
        if matches.sample.coverage == "part" and arguments.sort in ("duration", "self_time") and by_trace:
            hint += f" To find the slowest of all, {'raise' if arguments.duration_min else 'set'} duration_min."
        fields = {"sample": sample_fields(matches.query.window, matches.sample), **call.context.trace_link("TRACE_ID")}
    total = sum(len(spans) for _, spans in by_trace)
    rows = await compute(total, _page, by_trace, arguments, room_beside(fields, call.context.result_size))
    page = paging(arguments.offset, len(rows), total, "spans")
    return {"spans": rows, "total_count": total, **fields, **page, **hint_field(page.get("hint", ""), hint)}


async def _in_trace(
    call: ToolCall, arguments: Arguments, trace_id: str
) -> tuple[list[tuple[Trace, list[Span]]], JsonObject, str]:
    # The trace is wanted however old it is, so the window has no default.
    window = Window(arguments.start_time_min or 0, arguments.start_time_max or LATEST_US)
    query = attrs.evolve(arguments, start_time_min=window.start_us, start_time_max=window.end_us).query(call.context)
    trace = await call.context.source.trace(trace_id)
    spans = await compute(len(trace.spans), matching_spans, query, trace)
    hint = "" if spans else f"None of the trace's {len(trace.spans)} spans meets all filters."
    return [(trace, spans)], trace_fields(call.context, trace), hint


def _page(by_trace: Sequence[tuple[Trace, list[Span]]], arguments: Arguments, room: int) -> list[JsonObject]:
    order = _ORDERS[arguments.sort]
    places = ((order(span), at, span.index) for at, (_, spans) in enumerate(by_trace) for span in spans)
    page = nsmallest(arguments.offset + (arguments.limit or _DEFAULT_LIMIT), places)[arguments.offset :]
    return take_fitting((_row(by_trace[at][0], index) for _, at, index in page), room)


def _row(trace: Trace, index: int) -> JsonObject:
    span = trace.spans[index]
    message = span.status_message()
    return {
        "trace_id": trace.trace_id,
        **span_fields(span),
        **({"parent_span_id": span.parent_id} if span.parent_id else {}),
        "start_time": format_instant(span.start_us),
        "duration_us": span.duration_us,
        "self_time_us": own_time(span),
        "status": span.status,
        **({"message": short(message)} if message else {}),
    }
