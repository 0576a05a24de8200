from typing import Annotated

import attrs

from jaeger_ai_gateway.analysis.quantiles import quantile
from jaeger_ai_gateway.analysis.span_statistics import BY_OPERATION, Group, GroupKey, group_spans
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Count, Form, parse_text
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import quoted
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.tools.telemetry.arguments import Name, SearchFilters
from jaeger_ai_gateway.tools.telemetry.budget import paging, room_beside, take_fitting
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.telemetry.rows import short
from jaeger_ai_gateway.tools.telemetry.samples import Matches, hint_field, sample_fields, sample_hint, sample_matches
from jaeger_ai_gateway.tools.tool import ToolCall

_DEFAULT_LIMIT = 20
_MAX_KEYS, _MAX_KEY_LENGTH = 4, 200
_PERCENTILES = (50, 95, 99)


def _parse_group_by(value: object) -> tuple[str, ...]:
    given = value if isinstance(value, list) else parse_text(value).split(",")
    keys = [key for key in (parse_text(each).strip() for each in given) if key]
    if len(keys) > _MAX_KEYS or any(len(key) > _MAX_KEY_LENGTH for key in keys):
        raise InvalidInput(f"must be up to {_MAX_KEYS} attribute keys, such as service,host.name")
    expanded = (part for key in keys for part in (BY_OPERATION if key == "operation" else (key,)))
    return tuple(dict.fromkeys(expanded)) or BY_OPERATION


@attrs.frozen(kw_only=True)
class Arguments(SearchFilters):
    group_by: Annotated[
        tuple[str, ...], Form(_parse_group_by), "operation (default), service, or attribute keys, comma-separated"
    ] = BY_OPERATION
    measure: Annotated[Name, "A numeric attribute to sum and rank by, such as gen_ai.usage.input_tokens"] = ""
    limit: Count = 0
    offset: Count = 0


@telemetry_tool
async def get_span_statistics(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Across many traces: count, error rate, p50, p95, p99, self time and share of the critical path of the spans that
    match, per group, most self time first. Example traces are the slowest, a median one and a failed one. Filters
    as in search_traces."""
    matches = await sample_matches(call, arguments)
    fields = {"sample": sample_fields(matches.query.window, matches.sample), **call.context.trace_link("TRACE_ID")}
    room = room_beside(fields, call.context.result_size)
    result = await compute(matches.span_count, _describe, matches, arguments, room)
    return {**result, **fields, **hint_field(result.get("hint", ""), await sample_hint(call, matches))}


def _describe(matches: Matches, arguments: Arguments, room: int) -> JsonObject:
    groups = group_spans(matches.by_trace, arguments.group_by, arguments.measure)
    request_time = sum(trace.root.duration_us for trace, _ in matches.by_trace)

    def rank(key: GroupKey) -> tuple[bool, float, int, str]:
        group = groups[key]
        return not group.measures, -sum(value for value, _ in group.measures), -group.self_time_us, str(key)

    page = sorted(groups, key=rank)[arguments.offset :][: arguments.limit or _DEFAULT_LIMIT]
    rows = take_fitting(({**_label(arguments, key), **_figures(groups[key], request_time)} for key in page), room)
    result = {
        "groups": rows,
        "total_count": len(groups),
        "matching_span_count": matches.span_count,
        **paging(arguments.offset, len(rows), len(groups), "groups"),
    }
    absent = [name for at, name in enumerate(arguments.group_by) if all(key[at] is None for key in groups)]
    if measures := [value for group in groups.values() for value, _ in group.measures]:
        result["measure_sum"] = sum(measures)
    elif arguments.measure:
        absent.append(arguments.measure)
    if groups and absent:
        unknown = f"No matching span has a usable {quoted(absent[0])}; get_attributes lists the keys."
        result |= hint_field(unknown, result.get("hint", ""))
    return result


def _label(arguments: Arguments, key: GroupKey) -> JsonObject:
    values = {name: None if each is None else short(each) for name, each in zip(arguments.group_by, key, strict=True)}
    attributes = {name: value for name, value in values.items() if name not in BY_OPERATION}
    return {name: values[name] for name in BY_OPERATION if name in values} | (
        {"group": attributes} if attributes else {}
    )


def _figures(group: Group, request_time: int) -> JsonObject:
    durations, measures = group.durations, group.measures
    examples = [(measures or durations)[-1][1], quantile(durations, 0.5)[1], group.error_trace_id]
    figures = {
        "count": len(durations),
        "error_count": group.error_count,
        "error_rate": round(group.error_count / len(durations), 4),
        **{f"p{percent}_us": quantile(durations, percent / 100)[0] for percent in _PERCENTILES},
        "max_us": durations[-1][0],
        "self_time_us": group.self_time_us,
        "critical_path_share": round(group.critical_time_us / max(1, request_time), 4),
    }
    if measures:
        total = sum(value for value, _ in measures)
        figures |= {"measure_sum": total, "measure_count": len(measures), "measure_max": measures[-1][0]}
    return {**figures, "example_trace_ids": list(dict.fromkeys(filter(None, examples)))}
