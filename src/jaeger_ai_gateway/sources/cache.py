"""A cache around any source, so that an investigation fetches and indexes its trace once."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import attrs
import trio

from jaeger_ai_gateway.analysis.dependencies import Dependencies
from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.summary import TraceSummary
from jaeger_ai_gateway.parsing.times import SECOND_US, now_us
from jaeger_ai_gateway.sources.source import Operation, SourceError, TraceSource
from jaeger_ai_gateway.traces.trace import Trace

T = TypeVar("T")

# Counted from when the fetch began, so they bound how old an answer can be.
CHANGING_SECONDS = 5.0
SETTLED_SECONDS = 60.0
# Exporters batch and retry: spans can arrive for minutes after a trace's last one ended.
_YOUNG_US = 300 * SECOND_US
_BYTES_PER_NAME = 200
_BYTES_PER_SPAN = 750  # Its place in the tree and in what is derived from it, beside the payload.


class Keep(NamedTuple):
    seconds: float
    size: int


class _Entry(NamedTuple):
    value: Any
    expires_at: float
    size: int


@attrs.define
class _Fetch:
    done: trio.Event = attrs.field(factory=trio.Event)
    succeeded: bool = False
    value: Any = None
    failure: SourceError | None = None


class Cache:
    """Bounded in bytes; the least recently used go first. Failures, "not found" among them, are never kept."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._fetches: dict[Hashable, _Fetch] = {}

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[T]], keep: Callable[[T], Keep]) -> T:
        """Concurrent callers share one fetch. If the caller that runs it is cancelled, another takes over."""
        value: T
        if (entry := self._entries.get(key)) and entry.expires_at > trio.current_time():
            self._entries.move_to_end(key)
            value = entry.value
            return value
        while running := self._fetches.get(key):
            await running.done.wait()
            if running.failure:
                raise running.failure
            if running.succeeded:
                value = running.value
                return value
        self._fetches[key] = running = _Fetch()
        started_at = trio.current_time()
        try:
            running.value = value = await fetch()
            running.succeeded = True
        except SourceError as failure:
            running.failure = failure
            raise
        finally:
            del self._fetches[key]
            running.done.set()
        seconds, size = keep(value)
        self._store(key, _Entry(value, started_at + seconds, size))
        return value

    async def expire_forever(self) -> None:
        """Gives memory back when the gateway is idle."""
        while True:
            await trio.sleep(CHANGING_SECONDS)
            now = trio.current_time()
            for key in [key for key, entry in self._entries.items() if entry.expires_at <= now]:
                self._drop(key)

    def _store(self, key: Hashable, entry: _Entry) -> None:
        self._drop(key)
        if entry.size <= self._capacity:
            self._entries[key] = entry
            self._size += entry.size
        while self._size > self._capacity:
            self._drop(next(iter(self._entries)))

    def _drop(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self._size -= entry.size


@attrs.frozen
class CachedSource:
    _source: TraceSource
    _cache: Cache
    _credentials: Hashable = frozenset()  # Part of every key: callers share nothing unless Jaeger sees them as one.

    @property
    def extent(self) -> Window | None:
        return self._source.extent

    def with_credentials(self, headers: Mapping[str, str]) -> "CachedSource":
        return CachedSource(self._source.with_credentials(headers), self._cache, frozenset(headers.items()))

    async def probe(self) -> str:
        return await self._source.probe()

    async def services(self) -> list[str]:
        return await self._cache.get((self._credentials, "services"), self._source.services, _keep_names)

    async def operations(self, service: str) -> list[Operation]:
        key = self._credentials, "operations", service
        return await self._cache.get(key, lambda: self._source.operations(service), _keep_names)

    async def trace(self, trace_id: str) -> Trace:
        key = self._credentials, "trace", trace_id
        return await self._cache.get(key, lambda: self._source.trace(trace_id), _keep_trace)

    async def find_traces(self, query: TraceQuery, limit: int) -> list[Trace]:
        return await self._source.find_traces(query, limit)

    async def find_summaries(self, query: TraceQuery, limit: int) -> list[TraceSummary]:
        return await self._source.find_summaries(query, limit)

    async def dependencies(self, window: Window) -> Dependencies:
        return await self._source.dependencies(window)


def _keep_names(names: list[Any]) -> Keep:
    return Keep(CHANGING_SECONDS, _BYTES_PER_NAME * (len(names) + 1))


def _keep_trace(trace: Trace) -> Keep:
    may_grow = now_us() - trace.end_us < _YOUNG_US or bool(trace.orphans)
    return Keep(
        CHANGING_SECONDS if may_grow else SETTLED_SECONDS, len(trace.spans) * _BYTES_PER_SPAN + trace.payload_size
    )
