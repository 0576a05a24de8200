"""Keeps long computations from holding up the event loop."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

BYTES_PER_SPAN = 700  # Of JSON, roughly.

# About ten milliseconds of work. Below that, the hop to a thread delays more than it spares.
_MAX_INLINE_SPANS = 2000


async def compute(span_count: int, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Calls a function without side effects, in a thread if it has many spans to go through."""
    if span_count <= _MAX_INLINE_SPANS:
        return function(*arguments)
    return await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)
