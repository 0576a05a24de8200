"""The search filters, and what it means for a span to match them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import attrs

from jaeger_ai_gateway.parsing.times import format_instant
from jaeger_ai_gateway.traces.span import Span, Value
from jaeger_ai_gateway.traces.trace import Trace

_WORD = re.compile(r"[A-Za-z0-9]{1,64}")
# A fraction, and an IPv4 address, which may be packed into a number.
_ANY_SPELLING = re.compile(r"^-?\d+\.\d+$|\de[-+]\d|^\d+(?:\.\d+){3}$")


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
    # Stores differ on whether these can be searched, so they may ignore them: see `sources/search.py`.
    span_failed: bool | None = None
    span_kind: str = ""
    span_status: str = ""

    def for_any_store(self) -> "TraceQuery":
        return attrs.evolve(self, span_failed=None, span_kind="", span_status="")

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
        return any(map(self.matches, trace.spans))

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
