"""Files the spans of many requests by the call that they are, and by how the request got there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaeger_ai_gateway.analysis.failures import failures_across
from jaeger_ai_gateway.analysis.operations import Call, call_of, callee_of
from jaeger_ai_gateway.analysis.quantiles import quantile
from jaeger_ai_gateway.analysis.sample import Draw
from jaeger_ai_gateway.offload import cancellable
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# A low quantile describes healthy requests even if most of the sample is from the incident.
HEALTHY_QUANTILE = 0.05


class Visit(NamedTuple):
    """All that one request did in one call. Its spans share their luck, so they count as one observation."""

    request: int  # The position of its trace.
    # The chain of operations through which it entered each service on the way. Only visits with the same context are
    # compared, so that a change in the mix of requests changes nothing.
    context: int
    spans: list[Span]


class Visits:
    def __init__(self, draws: Sequence[Draw]) -> None:
        self.traces = traces = [draw.trace for draw in draws]
        self.weights = [draw.weight for draw in draws]  # How many requests each stands for.
        self.failures = failures_across(traces)  # For each request.
        self.calls: list[Call] = []
        self.by_call: list[list[Visit]] = []  # In the order of `calls`.
        self.call_numbers: list[list[int]] = []  # For each request and span, its position in `calls`.
        self.root_contexts: list[int] = []  # For each request.
        self._numbers: dict[Call, int] = {}
        self._numbers_by_names: dict[tuple[str, ...], int] = {}
        self._contexts: dict[tuple[int, object], int] = {}
        self._lengths: defaultdict[int, list[int]] = defaultdict(list)
        for request, trace in enumerate(cancellable(traces)):
            self._add(request, trace)
        # How long a healthy request takes that has this context.
        self.request_time = {
            context: max(1, quantile(sorted(lengths), HEALTHY_QUANTILE)) for context, lengths in self._lengths.items()
        }

    def weight_of(self, seen: Iterable[Visit]) -> float:
        return sum([self.weights[visit.request] for visit in seen])

    def _add(self, request: int, trace: Trace) -> None:
        spans, known, by_call, contexts = trace.spans, self._numbers_by_names, self.by_call, self._contexts
        numbers: list[int] = []
        span_contexts: list[int] = []
        for span in spans:
            parent = spans[span.parent_index] if span.parent_index >= 0 else None
            callee = callee_of(span, parent) if len(span.children) == 1 else None
            names = (span.service, span.name, callee.service, callee.name) if callee else (span.service, span.name)
            number = known.get(names)
            if number is None:
                number = known[names] = self._number(call_of(span, parent))
            if parent is None:
                context = contexts.setdefault((-1, (number, _route(span))), len(contexts))
            elif parent.service != span.service or span.kind == "server":
                context = contexts.setdefault((span_contexts[span.parent_index], number), len(contexts))
            else:
                context = span_contexts[span.parent_index]
            numbers.append(number)
            span_contexts.append(context)
            visits = by_call[number]
            if visits and visits[-1].request == request:
                visits[-1].spans.append(span)
            else:
                visits.append(Visit(request, context, [span]))
        self.call_numbers.append(numbers)
        self.root_contexts.append(span_contexts[trace.root.index])
        for context in set(span_contexts):
            self._lengths[context].append(trace.end_us - trace.start_us)

    def _number(self, call: Call) -> int:
        if call not in self._numbers:
            self._numbers[call] = len(self.calls)
            self.calls.append(call)
            self.by_call.append([])
        return self._numbers[call]


def _route(root: Span) -> object:
    """Some servers name every request after its method alone."""
    return root.attributes().get("http.route") if root.name.removeprefix("HTTP ").isupper() else None
