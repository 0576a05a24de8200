import trio
import trio.testing

from jaeger_ai_gateway.turns.stream import KEEP_ALIVE_SECONDS, Stream


async def test_keep_alive(autojump_clock, nursery):
    """A quiet stream gets comment lines."""
    stream = Stream()
    nursery.start_soon(stream.keep_alive)
    assert [await anext(stream), await anext(stream)] == [b": keep-alive\n\n"] * 2
    assert trio.current_time() == 2 * KEEP_ALIVE_SECONDS


async def test_a_reader_that_is_behind(nursery):
    """The writer waits for a reader that is behind, and the final event still gets through."""
    stream = Stream()

    async def flood():
        while not stream.is_closed:
            await stream.send([{"delta": "x" * 1000}])

    nursery.start_soon(flood)
    await trio.testing.wait_all_tasks_blocked()
    assert stream.size < 300_000
    stream.close([{"type": "RUN_ERROR"}])
    stream.put([{"type": "LATE"}])
    assert b"".join([chunk async for chunk in stream]).endswith(b'data: {"type":"RUN_ERROR"}\n\n')
