from collections import Counter
from collections.abc import Sequence
from heapq import nsmallest
from typing import Annotated

import attrs

from jaeger_ai_gateway.analysis.attribute_counts import count_attributes
from jaeger_ai_gateway.analysis.quantiles import spread
from jaeger_ai_gateway.parsing.forms import Count
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import nearest, quoted
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.tools.telemetry.arguments import Name, SearchFilters
from jaeger_ai_gateway.tools.telemetry.budget import paging, room_beside, take_fitting
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.telemetry.rows import short
from jaeger_ai_gateway.tools.telemetry.samples import Matches, hint_field, sample_fields, sample_hint, sample_matches
from jaeger_ai_gateway.tools.tool import ToolCall
from jaeger_ai_gateway.traces.span import Span, Value

# Decoding attributes costs more than fetching them.
_MAX_SPANS_READ = 10_000
_KEYS_SHOWN = 100
_VALUES_PER_KEY, _VALUES_OF_ONE_KEY = 3, 50


@attrs.frozen(kw_only=True)
class Arguments(SearchFilters):
    key: Annotated[Name, "Lists more values of this one key"] = ""
    offset: Count = 0


@telemetry_tool
async def get_attributes(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Lists the span and resource attribute keys of the spans that match, with their commonest values. Use it before
    you filter or group by an attribute. Filters as in search_traces."""
    matches = await sample_matches(call, arguments)
    fields = {"sample": sample_fields(matches.query.window, matches.sample)}
    room = room_beside(fields, call.context.result_size)
    result = await compute(matches.span_count, _describe, matches, arguments, room)
    return {**result, **fields, **hint_field(result.get("hint", ""), await sample_hint(call, matches))}


def _describe(matches: Matches, arguments: Arguments, room: int) -> JsonObject:
    spans = _spans_to_read([span for _, spans in matches.by_trace for span in spans])
    counts, offset = count_attributes(spans), arguments.offset
    hints = [f"Counts are of {len(spans)} of the matching spans."] if len(spans) < matches.span_count else []
    if arguments.key in counts:
        values = counts[arguments.key]
        shown = take_fitting(_commonest(values, offset + _VALUES_OF_ONE_KEY)[offset:], room)
        rows, page = [_row(arguments.key, values, shown)], paging(offset, len(shown), len(values), "values")
    elif arguments.key:
        rows, page = [], {"truncated": False}
        similar = nearest(arguments.key, counts)
        hints.append(
            f"No span has {quoted(arguments.key)}" + (f"; the nearest is {quoted(similar)}." if similar else ".")
        )
    else:
        keys = sorted(counts, key=lambda key: (-counts[key].total(), key))[offset : offset + _KEYS_SHOWN]
        rows = take_fitting((_row(key, counts[key], _commonest(counts[key], _VALUES_PER_KEY)) for key in keys), room)
        page = paging(offset, len(rows), len(counts), "keys")
        hints += ["The matching spans have no attributes."] if spans and not counts else []
    return {
        "attributes": rows,
        "total_count": len(rows) if arguments.key else len(counts),
        "matching_span_count": matches.span_count,
        **page,
        **hint_field(str(page.get("hint", "")), *hints),
    }


def _spans_to_read(spans: list[Span]) -> Sequence[Span]:
    """An even share of them, and one of each operation, so that the keys of a rare one are not missed."""
    if len(spans) <= _MAX_SPANS_READ:
        return spans
    one_of_each = list({(span.service, span.name): span for span in spans}.values())
    return list(dict.fromkeys([*spread(spans, _MAX_SPANS_READ), *spread(one_of_each, _MAX_SPANS_READ // 10)]))


def _commonest(values: Counter[Value], count: int) -> list[JsonObject]:
    ranked = nsmallest(count, values.items(), key=lambda pair: (-pair[1], str(pair[0])))
    return [{"value": short(value), "count": times} for value, times in ranked]


def _row(key: str, values: Counter[Value], shown: list[JsonObject]) -> JsonObject:
    return {"key": short(key), "count": values.total(), "distinct_count": len(values), "values": shown}
