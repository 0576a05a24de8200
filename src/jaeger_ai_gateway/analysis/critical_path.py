"""The critical path: the work that the root span really waited for."""

from operator import itemgetter

from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# A span, and the start and end of a stretch that belongs to it. A plain tuple: large traces have 200,000.
Segment = tuple[Span, int, int]

# Two siblings that overlap by no more than both shares ran one after the other, on clocks that jitter.
_JITTER_SHARE_OF_PARENT = 0.01
_JITTER_SHARE_OF_SIBLING = 0.1


def critical_path(trace: Trace) -> list[Segment]:
    """In time order. The segments never overlap, and add up to the root's duration."""
    segments: list[Segment] = []
    root = trace.root
    # Each entry is a stretch still to be divided among a span's children, or (with False) one that is settled.
    pending = [(root, root.start_us, root.end_us, True)] if root.duration_us else []
    while pending:
        span, start, end, is_open = pending.pop()
        if not (is_open and span.children):
            segments.append((span, start, end))
            continue
        cursor = end
        for child, child_start, child_end in _awaited_children(span, start, end):
            if child_end < cursor:
                pending.append((span, child_end, cursor, False))
            pending.append((child, child_start, child_end, True))
            cursor = child_start
        if start < cursor:
            pending.append((span, start, cursor, False))
    return segments


def longest_segments(trace: Trace) -> list[Segment]:
    return sorted(trace.derived(critical_path), key=lambda segment: segment[1] - segment[2])


def critical_time_by_span(trace: Trace) -> dict[Span, int]:
    totals: dict[Span, int] = {}
    for span, start, end in trace.derived(critical_path):
        totals[span] = totals.get(span, 0) + end - start
    return totals


def blocks(parent: Span, child: Span) -> bool:
    """Whether the parent waits for the child."""
    return not (child.follows_from or (child.kind == "consumer" and parent.kind == "producer"))


def _awaited_children(parent: Span, start: int, end: int) -> list[Segment]:
    """Walks back from `end`, each time into the child that finishes last. Children are clipped to the parent."""
    clipped = [
        (child, child.start_us if child.start_us > start else start, child.end_us if child.end_us < end else end)
        for child in parent.children
        if child.start_us < end and child.end_us > start and child.start_us < child.end_us and blocks(parent, child)
    ]
    # The sort is stable, so of two that finish together the one that started first wins.
    clipped.sort(key=itemgetter(2), reverse=True)
    awaited: list[Segment] = []
    cursor, next_length = end, 0
    for segment in clipped:
        child, child_start, child_end = segment
        length = child_end - child_start
        if child_end > cursor:
            jitter = min(_JITTER_SHARE_OF_PARENT * (end - start), _JITTER_SHARE_OF_SIBLING * min(length, next_length))
            if child_end - cursor > jitter:
                continue
            segment = child, child_start, cursor
        awaited.append(segment)
        cursor, next_length = child_start, length
    return awaited
