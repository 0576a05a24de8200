"""Which attributes spans have, and how often each value occurs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from jaeger_ai_gateway.traces.span import Attributes, Span, Value


def all_attributes(span: Span) -> Attributes:
    return {**span.resource_attributes(), **span.attributes()}


def count_attributes(spans: Sequence[Span]) -> dict[str, Counter[Value]]:
    counts: defaultdict[str, Counter[Value]] = defaultdict(Counter)
    for span in spans:
        for key, value in all_attributes(span).items():
            counts[key][value] += 1
    return counts
