"""What the tools that work across traces share: their sample, and how they describe it."""

from typing import NamedTuple

from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.sources.sampling import SAMPLE_SIZE, Report, Sample, SampleSize, sample_traces
from jaeger_ai_gateway.tools.telemetry.arguments import SearchFilters
from jaeger_ai_gateway.tools.telemetry.notes import no_match_hint
from jaeger_ai_gateway.tools.tool import ToolCall
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace, count_spans


class Matches(NamedTuple):
    query: TraceQuery
    sample: Sample
    by_trace: list[tuple[Trace, list[Span]]]  # The spans that meet the filters; no list is empty.
    span_count: int


async def sample_matches(call: ToolCall, filters: SearchFilters, size: SampleSize = SAMPLE_SIZE) -> Matches:
    query = filters.query(call.context)
    sample = await sample_traces(call.context.source, query, size, progress_between(call, 0, 0.9))

    def match() -> list[tuple[Trace, list[Span]]]:
        traces = (trace for trace in sample.traces if trace.errors or not filters.with_errors)
        return [(trace, spans) for trace in traces if (spans := matching_spans(query, trace))]

    by_trace = await compute(count_spans(sample.traces), match)
    return Matches(query, sample, by_trace, sum(len(spans) for _, spans in by_trace))


def matching_spans(query: TraceQuery, trace: Trace) -> list[Span]:
    is_inside = query.window.start_us <= trace.start_us and trace.end_us <= query.window.end_us
    if is_inside and query == TraceQuery(window=query.window):
        return trace.spans
    return [span for span in trace.spans if query.service in ("", span.service) and query.matches(span)]


def progress_between(call: ToolCall, start: float, end: float) -> Report:
    """Reports the share done of one stage, in percent of the whole call."""
    return lambda done: call.report_progress(round(100 * (start + done * (end - start)), 1), 100)


def sample_fields(window: Window, sample: Sample) -> JsonObject:
    traces = sample.traces
    covers = {"covers": str(Window(traces[0].start_us, max(trace.end_us for trace in traces)))} if traces else {}
    return {
        "window": str(window),
        **covers,
        "trace_count": len(traces),
        "span_count": count_spans(traces),
        "complete": sample.coverage == "all",
    }


async def sample_hint(call: ToolCall, matches: Matches) -> str:
    """Empty if the figures cover every match."""
    hints = [] if matches.by_trace else [await no_match_hint(call.context.source, matches.query)]
    if matches.sample.coverage == "entries":
        hints.append("Only the services where traces usually start were searched; name a service to be sure of it.")
    elif matches.sample.coverage == "part":
        narrow = "Shorten the window" if matches.query.service else "Name a service or shorten the window"
        hints.append(
            f"This is a sample of {len(matches.sample.traces)} traces, spread over the window, so counts are not "
            f"totals and a rare span may be missed. {narrow} to read them all."
        )
    return " ".join(hints)


def hint_field(*hints: str) -> JsonObject:
    hint = " ".join(filter(None, hints))
    return {"hint": hint} if hint else {}
