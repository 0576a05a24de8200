"""Reads any supported trace document, telling the formats apart by their keys."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.traces.classic import ClassicTrace, collect_classic
from jaeger_ai_gateway.traces.collector import SpanCollector
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.traces.otlp import ResourceSpans, collect_otlp
from jaeger_ai_gateway.traces.trace import Trace, count_spans


class NotTraces(InvalidInput):
    """Valid JSON that is about something else."""


class _Document(ClassicTrace, rename="camel"):
    data: list[ClassicTrace] | ClassicTrace | None = None
    resource_spans: list[ResourceSpans] | None = None
    result: "_Document | None" = None


_LINE_FEED = b"\n"
_DOCUMENTS = msgspec.json.Decoder(_Document | list[_Document], strict=False)


def decode_traces(payload: bytes | bytearray, masker: Masker) -> list[Trace]:
    collector = SpanCollector(masker)
    collect_spans(payload, collector)
    traces = collector.traces()
    # Their spans keep the payload alive, and share the bytes that are no attributes evenly.
    rest = (len(payload) - sum(trace.payload_size for trace in traces)) / max(1, count_spans(traces))
    for trace in traces:
        trace.payload_size += round(rest * len(trace.spans))
    return traces


def collect_spans(
    payload: bytes | bytearray, collector: SpanCollector, on_part: Callable[[float], object] = lambda _: None
) -> None:
    """Takes one JSON document, or many on separate lines. Raises `InvalidInput`.

    `on_part` is told the share of the payload that each finished part stands for.
    """
    parts = deque(part for document in _documents(payload) for part in _parts(document))
    share = 1 / max(1, len(parts))
    while parts:
        part = parts.popleft()  # Its memory then serves the spans of the next.
        if isinstance(part, ResourceSpans):
            collect_otlp(part, collector)
        else:
            collect_classic(part, collector)
        on_part(share)


def _documents(payload: bytes | bytearray) -> list[_Document]:
    body = memoryview(payload)[len(codecs.BOM_UTF8) if payload.startswith(codecs.BOM_UTF8) else 0 :]
    try:
        lines = _DOCUMENTS.decode_lines(body)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"not Jaeger or OTLP JSON: {error}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInput(f"not JSON in UTF-8: {error}{_line_of(error, payload)}") from error
    except RecursionError as error:
        raise InvalidInput("its JSON is nested too deeply") from error
    documents = [each.result or each for line in lines for each in (line if isinstance(line, list) else [line])]
    if all(each.resource_spans is None and each.data is None and each.spans is None for each in documents):
        raise NotTraces("holds no traces: expected Jaeger JSON (data, spans) or OTLP JSON (resourceSpans)")
    return documents


def _parts(document: _Document) -> Sequence[ResourceSpans | ClassicTrace]:
    traces = document.data if isinstance(document.data, list) else [document.data or document]
    return document.resource_spans or traces


def _line_of(error: Exception, payload: bytes | bytearray) -> str:
    position = re.search(r"\(byte (\d+)\)", str(error))
    return f", on line {payload.count(_LINE_FEED, 0, int(position[1])) + 1}" if position else ""
