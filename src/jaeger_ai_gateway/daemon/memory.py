"""Keeps the garbage collector from stalling the event loop, and gives memory back once traces have been dropped."""

import ctypes
import gc
import sys
import time

import trio

_CHECK_SECONDS, _IDLE_CPU_SECONDS = 4, 0.4
# A full collection goes through every trace that is held, which takes up to a few tenths of a second. So it runs each
# minute while there are about as few objects as at the start, and otherwise only this seldom.
_COLLECT_SECONDS, _BUSY_COLLECT_SECONDS = 60, 900
_FEW_MORE_OBJECTS = 500_000


def tune_collector() -> None:
    """Decoding makes many objects and no cycles. So each is looked at only twice, in small batches."""
    gc.set_threshold(10_000, 1, 2**30)


async def tidy_memory_forever() -> None:
    # glibc keeps what was freed in the middle of its heaps. Other C libraries lack this function, and the need.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
    at_start, collected_at = sys.getallocatedblocks(), trio.current_time()
    while True:
        used = time.process_time()
        await trio.sleep(_CHECK_SECONDS)
        is_idle = time.process_time() - used < _IDLE_CPU_SECONDS
        is_quick = sys.getallocatedblocks() < at_start + _FEW_MORE_OBJECTS
        if trio.current_time() - collected_at > (_COLLECT_SECONDS if is_quick else _BUSY_COLLECT_SECONDS):
            gc.collect()
            collected_at = trio.current_time()
        if is_idle:  # It locks the heap.
            await trio.to_thread.run_sync(trim, 0)
