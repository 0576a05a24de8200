"""Chooses which spans of a tree to show when there is no room for all."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from jaeger_ai_gateway.analysis.critical_path import longest_segments
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

# Far more than can fit, yet it keeps the search short in a trace of any size.
_MAX_CANDIDATES = 1000
# A candidate that does not fit may have cost a walk through all the room there is.
_MAX_MISSES = 5


def outline(trace: Trace, tops: Sequence[Span], max_depth: int, room: int, size_of: Callable[[Span], int]) -> set[Span]:
    """Errors first, then the critical path, then level by level. Every kept span keeps its ancestors.

    `tops` are neighbours in the trace: all its top spans, or one span whose subtree is wanted.
    """
    first, last = tops[0].index, trace.last_below(tops[-1]).index
    top_depth = tops[0].depth
    kept: set[Span] = set()
    used = 0

    def keep(candidates: Iterable[Span], limit: int) -> None:
        nonlocal used
        misses = 0
        in_view = (span for span in candidates if first <= span.index <= last and span.depth <= max_depth)
        for candidate in islice(in_view, _MAX_CANDIDATES):
            chain, size = [], used
            span: Span | None = candidate
            while span is not None and span.depth >= top_depth and span not in kept and size <= limit:
                chain.append(span)
                size += size_of(span)
                span = trace.parent_of(span)
            if size <= limit:
                kept.update(chain)
                used = size
            elif (misses := misses + 1) == _MAX_MISSES:
                return

    keep([trace.root], room)
    keep(trace.errors, room // 2)  # Many errors must not crowd out the critical path.
    keep((span for span, _, _ in trace.derived(longest_segments)), room * 9 // 10)
    keep(trace.errors, room)
    keep(_by_level(tops, max_depth), room)
    return kept


def _by_level(tops: Sequence[Span], max_depth: int) -> Iterator[Span]:
    pending = deque([tops])
    while pending:
        for span in pending.popleft():
            yield span
            if span.depth < max_depth:
                pending.append(span.children)
