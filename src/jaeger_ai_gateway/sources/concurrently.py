"""Several requests to a source at once."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import trio

from jaeger_ai_gateway.sources.source import SourceError

T = TypeVar("T")
Item = TypeVar("Item")

# Enough to hide latency, few enough that one tool call does not crowd Jaeger.
_AT_ONCE = 8


async def fetch_each(items: Sequence[Item], fetch: Callable[[Item], Awaitable[T]]) -> list[T | SourceError]:
    """The results in the order of the items. One failure does not stop the others."""
    results: dict[int, T | SourceError] = {}
    pending = enumerate(items)

    async def work() -> None:
        for position, item in pending:
            try:
                results[position] = await fetch(item)
            except SourceError as error:
                results[position] = error

    async with trio.open_nursery() as nursery:
        for _ in range(min(_AT_ONCE, len(items))):
            nursery.start_soon(work)
    return [results[position] for position in range(len(items))]
