import itertools
import threading

import trio

from jaeger_ai_gateway.offload import cancellable, compute


async def test_cancelled_work_ends():
    """Cancelling returns only once the thread has stopped, which an endless loop does at its next item."""
    started, ended = threading.Event(), []

    def count_forever():
        try:
            for _ in cancellable(itertools.count()):
                started.set()
        finally:
            ended.append(True)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(compute, 10**6, count_forever)
        await trio.to_thread.run_sync(started.wait)
        nursery.cancel_scope.cancel()
    assert ended
