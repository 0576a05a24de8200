"""Which service calls which."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from jaeger_ai_gateway.analysis.sample import Draw
from jaeger_ai_gateway.offload import cancellable
from jaeger_ai_gateway.traces.query import Window

Dependency = tuple[str, str]  # The caller and the callee.
Dependencies = Counter[Dependency]  # How often.


def find_calls(draws: Iterable[Draw], window: Window) -> dict[Dependency, list[Draw]]:
    """The trace of each call that was answered within the window."""
    calls = defaultdict(list)
    for draw in cancellable(draws):
        for span in draw.trace.spans:
            for child in span.children:
                if child.service != span.service and window.holds(child.start_us):
                    calls[span.service, child.service].append(draw)
    return calls
