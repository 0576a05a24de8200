"""The search filters, and what it means for a span to match them."""

import re
from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import attrs

from jaeger_ai_gateway.parsing.times import LATEST_US, format_instant
from jaeger_ai_gateway.traces.span import Span, Value
from jaeger_ai_gateway.traces.trace import Trace

_WORD = re.compile(r"[A-Za-z0-9]{1,64}")
# A fraction, and an IPv4 address, which may be packed into a number.
_ANY_SPELLING = re.compile(r"^-?\d+\.\d+$|\de[-+]?\d|^\d+(?:\.\d+){3}$")


class Window(NamedTuple):
    """Both ends are included."""

    start_us: int
    end_us: int

    @classmethod
    def of_all_time(cls) -> "Window":
        return cls(0, LATEST_US)

    @property
    def length_us(self) -> int:
        return self.end_us - self.start_us + 1

    def holds(self, instant_us: int) -> bool:
        return self.start_us <= instant_us <= self.end_us

    def cut(self, count: int) -> list["Window"]:
        """Into parts of equal length, of which there are fewer only if it is too short."""
        edges = sorted({self.start_us + self.length_us * part // count for part in range(count + 1)})
        return [Window(low, high - 1) for low, high in pairwise(edges)]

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
    span_kind: str = ""
    span_status: str = ""
    trace_failed: bool = False  # Some span has the Error status, be it another than the one that matches.

    def matches(self, span: Span) -> bool:
        return (
            self.service in ("", span.service)
            and self.span_name in ("", span.name)
            and self.window.start_us <= span.start_us <= self.window.end_us
            and self.duration_min_us <= span.duration_us <= (self.duration_max_us or span.duration_us)
            and self.span_failed in (None, span.is_error)
            and self.span_kind in ("", span.kind)
            and self.span_status in ("", span.status)
            and (not self.attributes or self._has_attributes(span))
        )

    def matches_trace(self, trace: Trace) -> bool:
        return bool(self.matching_spans(trace))

    def matching_spans(self, trace: Trace) -> list[Span]:
        if self.wants_failures and not trace.errors:
            return []
        if self._is_window_alone and self.window.start_us <= trace.start_us and trace.end_us <= self.window.end_us:
            return trace.spans
        service = self.service
        return [span for span in trace.spans if (not service or span.service == service) and self.matches(span)]

    @cached_property
    def _is_window_alone(self) -> bool:
        return self == TraceQuery(window=self.window, trace_failed=self.trace_failed)

    @property
    def wants_failures(self) -> bool:
        return self.trace_failed or bool(self.span_failed) or self.span_status == "Error"

    @cached_property
    def filters(self) -> Hashable:
        """All but the window, as part of a key."""
        return repr(attrs.evolve(self, window=Window(0, 0), attributes=dict(sorted(self.attributes.items()))))

    def _has_attributes(self, span: Span) -> bool:
        for key, wanted in self.attributes.items():  # noqa: SIM110 (a generator doubles the time of a search)
            if not _has_attribute(span, key, wanted):
                return False
        return True


def _has_attribute(span: Span, key: str, wanted: str) -> bool:
    resource = span.resource_attributes()
    if key in resource and _equals(resource[key], wanted):
        return True
    return span.may_mention(_telling_word(wanted)) and (
        _equals(span.attributes((key,)).get(key), wanted)
        or any(_equals({"event": event.name, **event.attributes}.get(key), wanted) for event in span.events())
    )


@lru_cache(256)
def _telling_word(wanted: str) -> re.Pattern[bytes]:
    """A part of the value that any JSON writer leaves as it is. Empty where the spelling is the writer's choice."""
    words = [] if wanted.lower() in ("true", "false") or _ANY_SPELLING.search(wanted) else _WORD.findall(wanted)
    return re.compile(max(words, key=len, default="").encode())


def _equals(value: Value | None, wanted: str) -> bool:
    if isinstance(value, bool):
        return str(value).lower() == wanted.lower()
    if isinstance(value, float) and value.is_integer() and str(int(value)) == wanted:
        return True
    return value is not None and str(value) == wanted
