from typing import Annotated

import attrs

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Form, one_of, parse_text
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.tools.telemetry.arguments import Name
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.telemetry.names import NameArguments
from jaeger_ai_gateway.tools.telemetry.notes import unknown_service_hint
from jaeger_ai_gateway.tools.tool import ToolCall
from jaeger_ai_gateway.traces.span import KINDS

_KIND = one_of(*KINDS)


def _parse_kind(value: object) -> object:
    spelled = parse_text(value).lower().removeprefix("span_kind_").replace("unspecified", "internal")
    return spelled and _KIND.parse(spelled)


@attrs.frozen(kw_only=True)
class Arguments(NameArguments):
    service_name: Name
    span_kind: Annotated[str, Form(_parse_kind, {"type": "string"}), ", ".join(KINDS)] = ""


@telemetry_tool
async def get_span_names(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Lists one service's span names (its operations), each with its kind."""
    if not arguments.service_name:
        raise InvalidInput("service_name: must not be empty; get_services lists the names")
    source = call.context.source
    known = set(await source.operations(arguments.service_name))
    rows = [
        {"name": name, "span_kind": kind}
        for name, kind in sorted(known)
        if arguments.span_kind in ("", kind) and arguments.matches(name)
    ]
    result = arguments.page("span_names", rows, call.context.result_size)
    if not rows:
        unknown = await unknown_service_hint(source, arguments.service_name)
        result["hint"] = unknown or f"None of the service's {len(known)} span names matches."
    return result
