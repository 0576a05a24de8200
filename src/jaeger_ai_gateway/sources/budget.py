"""What the whole process may ask of Jaeger and hold in memory, and each call's share of that.

A call that reads many traces runs inside `fair_share()`. The HTTP layer charges every request and every byte to that
share, retries included. The code that plans the reading looks at what is left, and answers from fewer traces when
there is little. Other calls, which fetch one trace or a list of names, only wait for a place among the requests.
"""

from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

import attrs
import trio

from jaeger_ai_gateway.sources.source import SourceError

MAX_REQUESTS_PER_CALL = 500
MAX_REQUESTS_IN_FLIGHT = 16
# The other places are kept for quick calls and probes, which so never wait behind an analysis.
_MAX_SHARED_IN_FLIGHT = 12
# Further analyses wait their turn: more would each get too little for a useful sample, and none would end sooner.
# One caller never has all the places. Searches are brief, and have places of their own.
_MAX_ANALYSES, _MAX_ANALYSES_PER_CALLER, _MAX_SEARCHES = 4, 3, 6
# Bytes of traces: for all calls together, for one alone, and what one gets however much the others hold.
_POOL, _MAX_SHARE, _MIN_SHARE = 200_000_000, 160_000_000, 16_000_000


class OverBudget(SourceError):
    pass


@attrs.define
class _Budget:
    in_flight: trio.Semaphore = attrs.field(factory=lambda: trio.Semaphore(MAX_REQUESTS_IN_FLIGHT))
    shared_in_flight: trio.Semaphore = attrs.field(factory=lambda: trio.Semaphore(_MAX_SHARED_IN_FLIGHT))
    searches: trio.Semaphore = attrs.field(factory=lambda: trio.Semaphore(_MAX_SEARCHES))
    analyses: trio.Semaphore = attrs.field(factory=lambda: trio.Semaphore(_MAX_ANALYSES))
    by_caller: WeakValueDictionary[Hashable, trio.Semaphore] = attrs.field(factory=WeakValueDictionary)
    readers: set["Share"] = attrs.field(factory=set)  # Those that have made a request.


@attrs.define(eq=False)
class Share:
    _budget: _Budget
    requests_left: int = MAX_REQUESTS_PER_CALL
    held: int = 0  # Bytes, until the call ends.

    @property
    def room(self) -> int:
        """The bytes that it may still take."""
        readers = self._budget.readers | {self}
        unused = _POOL - sum(reader.held for reader in readers)
        return max(_MIN_SHARE - self.held, min(unused, min(_MAX_SHARE, _POOL // len(readers)) - self.held))

    @contextmanager
    def requesting(self) -> Iterator[Callable[[int], None]]:
        """Yields what to call with the size of each part of the answer. Both raise `OverBudget`."""
        if not self.requests_left:
            raise OverBudget(f"this call needs more than {MAX_REQUESTS_PER_CALL} requests to Jaeger; name a service")
        self.requests_left -= 1
        self._budget.readers.add(self)
        received = 0

        def receive(size: int) -> None:
            nonlocal received
            if size > self.room:
                raise OverBudget("the traces are too large for this call's share of memory")
            received += size
            self.held += size

        try:
            yield receive
        finally:
            self.held -= received


_budget = trio.lowlevel.RunVar[_Budget]("budget")
_share = ContextVar[Share]("share")


def _process_budget() -> _Budget:
    try:
        return _budget.get()
    except LookupError:
        _budget.set(_Budget())
        return _budget.get()


def current_share() -> Share:
    return _share.get()


@asynccontextmanager
async def fair_share(analyst: Hashable | None = None) -> AsyncIterator[None]:
    """For an analysis, on behalf of this caller, or else for a search."""
    budget = _process_budget()
    places = [budget.searches]
    if analyst is not None:
        places = [budget.by_caller.setdefault(analyst, trio.Semaphore(_MAX_ANALYSES_PER_CALLER)), budget.analyses]
    async with AsyncExitStack() as stack:
        for place in places:
            await stack.enter_async_context(place)
        token = _share.set(share := Share(budget))
        try:
            yield
        finally:
            _share.reset(token)
            budget.readers.discard(share)


@asynccontextmanager
async def request_slot() -> AsyncIterator[Callable[[int], None]]:
    """Waits for a place among the requests in flight. Yields as `Share.requesting` does."""
    budget, share = _process_budget(), _share.get(None)
    async with AsyncExitStack() as stack:
        if share:
            await stack.enter_async_context(budget.shared_in_flight)
        await stack.enter_async_context(budget.in_flight)
        yield stack.enter_context(share.requesting()) if share else lambda _: None
