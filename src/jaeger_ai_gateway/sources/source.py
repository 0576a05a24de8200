"""What the tools need from a store of traces."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from jaeger_ai_gateway.analysis.dependencies import Dependencies
from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.summary import TraceSummary
from jaeger_ai_gateway.traces.span import Kind
from jaeger_ai_gateway.traces.trace import Trace


class SourceError(Exception):
    """The source could not answer. The message says why, and holds no secret."""


class TraceNotFound(SourceError):
    pass


class ServiceRequired(SourceError):
    """The store searches one service at a time. `sources/search.py` works around that."""


class Operation(NamedTuple):
    name: str
    kind: Kind


class TraceSource(Protocol):
    @property
    def extent(self) -> Window | None:
        """The time that a fixed set of traces covers, which is then the default window. None for a live store."""

    def with_credentials(self, headers: Mapping[str, str]) -> "TraceSource":
        """The same source as one caller sees it: with that caller's tenant and credentials."""

    async def probe(self) -> str:
        """Checks that the store answers, and describes it in a few words."""

    async def services(self) -> list[str]: ...

    async def operations(self, service: str) -> list[Operation]: ...

    async def trace(self, trace_id: str) -> Trace: ...

    async def find_traces(self, query: TraceQuery, limit: int) -> list[Trace]:
        """Whole traces, the newest if there are more than `limit`. Only `query.for_any_store()` is binding."""

    async def find_summaries(self, query: TraceQuery, limit: int) -> list[TraceSummary]:
        """As `find_traces`, and cheaper where the store can summarise."""

    async def dependencies(self, window: Window) -> Dependencies: ...
