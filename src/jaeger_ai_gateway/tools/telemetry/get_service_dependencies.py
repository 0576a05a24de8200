from typing import Annotated

import attrs

from jaeger_ai_gateway.parsing.forms import Count
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import HOUR_US
from jaeger_ai_gateway.tools.telemetry.arguments import Instant, window_of
from jaeger_ai_gateway.tools.telemetry.budget import paging, room_beside, take_fitting
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.tool import ToolCall


@attrs.frozen(kw_only=True)
class Arguments:
    start_time: Annotated[Instant, "Default -24h"] = None
    end_time: Annotated[Instant, "Default now"] = None
    offset: Count = 0


@telemetry_tool
async def get_service_dependencies(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Shows which service calls which, and how often."""
    source = call.context.source
    names = "start_time", "end_time"
    window = window_of(source, arguments.start_time, arguments.end_time, length_us=24 * HOUR_US, names=names)
    calls = sorted((await source.dependencies(window)).items())
    rows = take_fitting(
        ({"caller": caller, "callee": callee, "call_count": n} for (caller, callee), n in calls[arguments.offset :]),
        room_beside({}, call.context.result_size),
    )
    result = {
        "dependencies": rows,
        "total_count": len(calls),
        **paging(arguments.offset, len(rows), len(calls), "dependencies"),
    }
    if not calls:
        result["hint"] = f"No calls between services from {window}. Some stores fill this graph only by a batch job."
    return result
