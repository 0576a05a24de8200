"""Figures for groups of spans, across traces."""

import math
from collections.abc import Callable, Iterable, Sequence

import attrs

from jaeger_ai_gateway.analysis.critical_path import critical_time_by_span
from jaeger_ai_gateway.analysis.own_time import own_time
from jaeger_ai_gateway.traces.span import Attributes, Span, Value
from jaeger_ai_gateway.traces.trace import Trace

# What can be grouped by besides attributes, with the field of `Span` that holds it.
SPAN_FIELDS = {
    "service": "service",
    "service_name": "service",
    "service.name": "service",
    "span_name": "name",
    "span_kind": "kind",
    "span.kind": "kind",
    "status": "status",
}

BY_OPERATION = ("service", "span_name")

GroupKey = tuple[Value | None, ...]  # None for a span without the attribute.


@attrs.define
class Group:
    # Of each span: its duration and its trace's id. Sorted once all are in.
    durations: list[tuple[int, str]] = attrs.field(factory=list)
    error_count: int = 0
    error_trace_id: str = ""
    self_time_us: int = 0
    critical_time_us: int = 0
    measures: list[tuple[float, str]] = attrs.field(factory=list)


def group_spans(
    matches: Iterable[tuple[Trace, Sequence[Span]]], group_by: Sequence[str], measure: str
) -> dict[GroupKey, Group]:
    key_of = _key_reader(group_by)
    needed = tuple(key for key in group_by if key not in SPAN_FIELDS) + ((measure,) if measure else ())
    groups: dict[GroupKey, Group] = {}
    attributes: Attributes = {}
    for trace, spans in matches:
        critical, trace_id = critical_time_by_span(trace), trace.trace_id
        for span in spans:
            if needed:
                attributes = span.attributes(needed)
            key = key_of(span, attributes)
            group = groups.get(key) or groups.setdefault(key, Group())
            duration = span.end_us - span.start_us
            group.durations.append((duration, trace_id))
            group.self_time_us += own_time(span) if span.children else duration
            group.critical_time_us += critical.get(span, 0)
            if span.status == "Error":
                group.error_count += 1
                group.error_trace_id = trace_id
            if measure and (number := as_number(attributes.get(measure))) is not None:
                group.measures.append((number, trace_id))
    for group in groups.values():
        group.durations.sort()
        group.measures.sort()
    return groups


def as_number(value: Value | None) -> float | None:
    """Some tracers write every attribute as text."""
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number) or abs(number) > 1e100:  # Beyond that, a sum could overflow.
        return None
    return value if isinstance(value, int) else int(number) if number.is_integer() else number


def _key_reader(group_by: Sequence[str]) -> Callable[[Span, Attributes], GroupKey]:
    if tuple(group_by) == BY_OPERATION:
        return lambda span, _: (span.service, span.name)

    def read(span: Span, attributes: Attributes, key: str) -> Value | None:
        if key in SPAN_FIELDS:
            return str(getattr(span, SPAN_FIELDS[key]))
        return attributes[key] if key in attributes else span.resource_attributes().get(key)

    return lambda span, attributes: tuple([read(span, attributes, key) for key in group_by])
