"""Several requests to a source at once."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import trio

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sources.source import SourceError

T = TypeVar("T")
Item = TypeVar("Item")

# Enough to hide latency, few enough that one tool call does not crowd Jaeger.
AT_ONCE = 6


async def fetch_each(
    items: Iterable[Item], fetch: Callable[[Item], Awaitable[T]], may_go_on: Callable[[], bool] = lambda: True
) -> list[T]:
    """The results of the leading items, in order: none is begun once `may_go_on` says no. One failure ends all."""
    results: dict[int, T] = {}
    failures: list[Exception] = []
    pending = enumerate(items)

    async def work() -> None:
        try:
            while may_go_on() and (step := next(pending, None)):
                results[step[0]] = await fetch(step[1])
        except (SourceError, InvalidInput) as failure:
            failures.append(failure)
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for _ in range(AT_ONCE):
            nursery.start_soon(work)
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(results))]
