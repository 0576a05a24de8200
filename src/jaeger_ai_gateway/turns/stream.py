"""The stream: events on their way to the browser, as server-sent events.

It stands between the turn and the socket because the server's writes cannot be cancelled. A browser that stops
reading holds up only its own turn, which can still end.
"""

import msgspec
import trio

from jaeger_ai_gateway.turns.translation import Events

KEEP_ALIVE_SECONDS = 10.0  # So a stream is silent for 20 at most. Proxies commonly drop one after 30 or 60.
_MAX_BUFFERED_BYTES = 256 * 1024

_encode = msgspec.json.Encoder().encode


class Stream:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._reader = trio.lowlevel.ParkingLot()
        self._writers = trio.lowlevel.ParkingLot()
        self.is_closed = False
        self.size = 0

    def put(self, events: Events) -> None:
        """Never waits, so that events keep the order in which they were made. Does nothing once closed."""
        if events and not self.is_closed:
            # LF only: CRLF breaks the clients' parsers.
            lines = b"".join([b"data: %b\n\n" % _encode(event) for event in events])
            self._buffer += lines
            self.size += len(lines)
            self._reader.unpark_all()

    async def send(self, events: Events) -> None:
        """Puts the events, then waits while the browser is behind."""
        self.put(events)
        while len(self._buffer) > _MAX_BUFFERED_BYTES and not self.is_closed:
            await self._writers.park()

    def close(self, final_events: Events) -> None:
        self.put(final_events)
        self.is_closed = True
        self._writers.unpark_all()
        self._reader.unpark_all()

    async def keep_alive(self) -> None:
        """Sends a comment after each spell without events, until cancelled."""
        while True:
            size = self.size
            await trio.sleep(KEEP_ALIVE_SECONDS)
            if self.size == size and not (self._buffer or self.is_closed):
                self._buffer += b": keep-alive\n\n"
                self._reader.unpark_all()

    def __aiter__(self) -> "Stream":
        return self

    async def __anext__(self) -> bytes:
        """All that has gathered."""
        while not self._buffer:
            if self.is_closed:
                raise StopAsyncIteration
            await self._reader.park()
        chunk = bytes(self._buffer)
        self._buffer.clear()
        self._writers.unpark_all()
        return chunk
