"""Keeps long computations from holding up the event loop, and ends them when their caller has gone."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

BYTES_PER_SPAN = 700  # Of JSON, roughly.

# About ten milliseconds of work. Below that, the hop to a thread delays more than it spares.
_MAX_INLINE_EFFORT = 2000
# A dozen of those in a row would add up. So after a long one, all but trivial work goes to threads for a while.
_LONG_SECONDS, _TRIVIAL_EFFORT = 0.004, 100
# Threads take turns at the interpreter, so more are no quicker, and each makes the event loop wait longer for it.
_THREADS = 3

_limiter = trio.lowlevel.RunVar[trio.CapacityLimiter]("computing")


class _Thread(threading.local):
    is_computing = False
    rests_until = 0.0


_thread = _Thread()


async def compute(effort: int, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Calls a function without side effects, in a thread if it takes long. `effort` is in ordinary spans to go through.

    When cancelled, it returns once the function has reached its next `stop_if_cancelled`.
    """
    if effort <= _TRIVIAL_EFFORT or (effort <= _MAX_INLINE_EFFORT and time.monotonic() >= _thread.rests_until):
        started_at = time.monotonic()
        result = function(*arguments)
        if (seconds := time.monotonic() - started_at) > _LONG_SECONDS:
            _thread.rests_until = time.monotonic() + 2 * seconds
        return result

    def run() -> T:
        _thread.is_computing = True
        try:
            return function(*arguments)
        finally:
            _thread.is_computing = False

    try:
        limiter = _limiter.get()
    except LookupError:
        _limiter.set(limiter := trio.CapacityLimiter(_THREADS))
    return await trio.to_thread.run_sync(run, limiter=limiter)


def stop_if_cancelled() -> None:
    """Long loops call this. It does nothing outside of `compute`."""
    if _thread.is_computing:
        trio.from_thread.check_cancelled()


def cancellable(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        stop_if_cancelled()
        yield item
