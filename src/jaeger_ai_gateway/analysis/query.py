"""The search filters, and what it means for a span to match them."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from jaeger_ai_gateway.parsing.times import format_instant
from jaeger_ai_gateway.traces.span import Span, Value
from jaeger_ai_gateway.traces.trace import Trace


class Window(NamedTuple):
    """Both ends are included."""

    start_us: int
    end_us: int

    def __str__(self) -> str:
        return f"{format_instant(self.start_us)} to {format_instant(self.end_us)}"


@attrs.frozen(kw_only=True)
class TraceQuery:
    """As in Jaeger, a trace matches if one span meets all filters. Empty and zero filters are off."""

    window: Window
    service: str = ""
    span_name: str = ""
    attributes: Mapping[str, str] = attrs.field(factory=dict)
    duration_min_us: int = 0
    duration_max_us: int = 0
    span_failed: bool | None = None

    def matches(self, span: Span) -> bool:
        return (
            self.service in ("", span.service)
            and self.span_name in ("", span.name)
            and self.window.start_us <= span.start_us <= self.window.end_us
            and self.duration_min_us <= span.duration_us <= (self.duration_max_us or span.duration_us)
            and self.span_failed in (None, span.is_error)
            and (not self.attributes or self._has_attributes(span))
        )

    def matches_trace(self, trace: Trace) -> bool:
        return any(map(self.matches, trace.spans))

    def _has_attributes(self, span: Span) -> bool:
        own = {
            **span.attributes(tuple(self.attributes)),
            "span.kind": span.kind,
            "otel.status_code": span.status.upper(),
        }
        return all(
            _equals(own.get(key), wanted)
            or _equals(span.resource_attributes().get(key), wanted)
            or any(_equals({"event": event.name, **event.attributes}.get(key), wanted) for event in span.events())
            for key, wanted in self.attributes.items()
        )


def _equals(value: Value | None, wanted: str) -> bool:
    if isinstance(value, bool):
        return str(value).lower() == wanted.lower()
    if isinstance(value, float) and value.is_integer() and str(int(value)) == wanted:
        return True
    return value is not None and str(value) == wanted
