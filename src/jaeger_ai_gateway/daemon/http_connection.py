"""One connection in hypercorn's Trio worker, changed in two ways.

A deadline replaces its idle task. That task keeps a socket open for the whole idle timeout after the client has
closed it, so clients that open a connection per request would soon use up `limits.connections`.

What the socket can take at once is written at once. hypercorn yields to the event loop twice for each write, which
with hundreds of streams costs more than all else that is done for a chunk.
"""

import math
import os
from contextlib import suppress
from typing import Any

import trio
from hypercorn.config import Config
from hypercorn.events import Closed, Event, RawData
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import AppWrapper

_FIRST_REQUEST_SECONDS = 0.5


class IdleDeadline:
    """Runs from the end of one reply until the next request's headers are complete."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._has_served = False
        self.scope = trio.CancelScope()

    async def restart(self, *_: object) -> None:
        self.scope.deadline = trio.current_time() + self._seconds

    async def stop(self) -> None:
        self._has_served = True
        self.scope.deadline = math.inf

    def expire_if_idle(self) -> None:
        if not self._has_served:
            # Its request is on the way, and a balancer would not send a POST again.
            self.scope.deadline = trio.current_time() + _FIRST_REQUEST_SECONDS
        elif self.scope.deadline < math.inf:
            self.scope.cancel()


class HttpConnection(TCPServer):
    def __init__(
        self, app: AppWrapper, config: Config, context: WorkerContext, stream: Any, idle: IdleDeadline
    ) -> None:
        super().__init__(app, config, context, {}, stream)
        self.idle_task = self._idle = idle  # type: ignore[assignment]

    async def protocol_send(self, event: Event) -> None:
        if isinstance(event, RawData) and isinstance(self.stream, trio.SocketStream) and not self.send_lock.locked():
            with suppress(OSError):  # Full or broken: hypercorn waits for the one and reports the other.
                event = RawData(event.data[os.write(self.stream.socket.fileno(), event.data) :])
            if not event.data:
                return
        await super().protocol_send(event)

    async def _read_data(self) -> None:
        with self._idle.scope:
            await super()._read_data()
            return
        await self.protocol.handle(Closed())
