"""Figures for groups of spans, estimated for a whole window from a weighted sample."""

from collections.abc import Callable, Iterable, Sequence

import attrs

from jaeger_ai_gateway.analysis.critical_path import critical_time_by_span
from jaeger_ai_gateway.analysis.own_time import own_time
from jaeger_ai_gateway.analysis.sample import Draw
from jaeger_ai_gateway.offload import cancellable
from jaeger_ai_gateway.traces.attributes import as_number
from jaeger_ai_gateway.traces.sampling_state import requests_per_trace
from jaeger_ai_gateway.traces.span import Attributes, Span, Value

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
    """Counts and sums are of stored spans. Rates and percentiles are of requests, which tracers may have sampled."""

    # Of each span that was read: its duration, its trace, and how many requests it stands for.
    durations: list[int] = attrs.field(factory=list)
    draws: list[Draw] = attrs.field(factory=list)
    requests: list[float] = attrs.field(factory=list)
    services: set[str] = attrs.field(factory=set)
    failed_draws: list[Draw] = attrs.field(factory=list)
    failed_requests: float = 0
    self_time_us: float = 0
    critical_time_us: float = 0
    measures: list[tuple[float, Draw]] = attrs.field(factory=list)
    measure_sum: float = 0


def group_spans(
    matches: Iterable[tuple[Draw, Sequence[Span]]], group_by: Sequence[str], measure: str
) -> tuple[dict[GroupKey, Group], float]:
    """Also returns the time of all the requests, of which each group's critical time is a part."""
    key_of = _key_reader(group_by)
    needed = tuple(key for key in group_by if key not in SPAN_FIELDS) + ((measure,) if measure else ())
    groups: dict[GroupKey, Group] = {}
    attributes: Attributes = {}
    request_time = 0.0
    for draw, spans in cancellable(matches):
        trace, weight, _ = draw
        critical, requests = critical_time_by_span(trace), weight * requests_per_trace(trace)
        request_time += requests * trace.root.duration_us
        for span in spans:
            if needed:
                attributes = span.attributes(needed)
            key = key_of(span, attributes)
            group = groups.get(key) or groups.setdefault(key, Group())
            group.durations.append(duration := span.end_us - span.start_us)
            group.draws.append(draw)
            group.services.add(span.service)
            group.requests.append(requests)
            group.self_time_us += weight * (own_time(span) if span.children else duration)
            group.critical_time_us += requests * critical.get(span, 0)
            if span.status == "Error":
                group.failed_draws.append(draw)
                group.failed_requests += requests
            if measure and (number := as_number(attributes.get(measure))) is not None:
                group.measures.append((number, draw))
                group.measure_sum += weight * number
    return groups, request_time


def _key_reader(group_by: Sequence[str]) -> Callable[[Span, Attributes], GroupKey]:
    if tuple(group_by) == BY_OPERATION:
        return lambda span, _: (span.service, span.name)

    def read(span: Span, attributes: Attributes, key: str) -> Value | None:
        if key in SPAN_FIELDS:
            return str(getattr(span, SPAN_FIELDS[key]))
        return attributes[key] if key in attributes else span.resource_attributes().get(key)

    return lambda span, attributes: tuple([read(span, attributes, key) for key in group_by])
