"""Gathers decoded spans by trace. One trace may be spread over many documents and files."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from jaeger_ai_gateway.offload import cancellable, stop_if_cancelled
from jaeger_ai_gateway.traces.attributes import Process
from jaeger_ai_gateway.traces.ids import trace_id_of
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.traces.span import Link, Span
from jaeger_ai_gateway.traces.trace import Trace


class WireSpan(msgspec.Struct, gc=False):
    """A span as one format spells it."""

    def __post_init__(self) -> None:
        """The parser would keep the interpreter for a whole document. Entering this lets the event loop have a turn."""
        stop_if_cancelled()


class SpanCollector(dict[str, list[Span]]):
    """Maps a trace id, in any spelling, to that trace's one list of spans."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker
        self.processes: dict[bytes, tuple[str, Process]] = {}  # OTLP repeats a resource with every batch.
        self._by_trace: defaultdict[str, list[Span]] = defaultdict(list)

    def __missing__(self, trace_id: str) -> list[Span]:
        self[trace_id] = spans = self._by_trace[trace_id_of(trace_id)]
        return spans

    def traces(self) -> list[Trace]:
        return [Trace(trace_id, spans) for trace_id, spans in cancellable(self._by_trace.items())]


def follow_links(trace_id: str, parent_id: str, links: Sequence[Link]) -> tuple[str, bool]:
    """The parent, and whether the span only follows from it.

    As in Jaeger, a span with no parent follows from the first span of its own trace that it links to.
    """
    for link in links:
        if link.trace_id == trace_id_of(trace_id) and parent_id in ("", link.span_id):
            return link.span_id, True
    return parent_id, False
