"""The client's side of one request, with the server's traps kept in one place."""

from collections.abc import Mapping

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Send

from jaeger_ai_gateway.web.exchange import HttpError

# A client that is still sending reads no reply, and loses it if the connection closes under it.
_LINGER_SECONDS = 2.0


class ClientConnection:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._has_sent_all = False
        self._is_answered = False
        self.extra_headers: Mapping[str, str] = {}

    async def read_body(self, request: Request, max_size: int, seconds: float) -> bytes:
        too_large = HttpError(413, f"the request's body is larger than {max_size} bytes")
        if int(request.headers.get("content-length", 0)) > max_size:
            raise too_large
        chunks, size = [], 0
        with trio.move_on_after(seconds):
            while not self._has_sent_all:
                message = await self._next_message()
                if message["type"] == "http.disconnect":
                    raise HttpError(400, "the request's body was cut short")
                chunks.append(message.get("body", b""))
                size += len(chunks[-1])
                if size > max_size:
                    raise too_large
            return b"".join(chunks)
        raise HttpError(408, f"the request's body did not arrive within {seconds:g}s")

    async def cancel_on_leaving(self, scope: trio.CancelScope) -> None:
        """The server does not cancel an application whose client has gone, and lets its sends succeed."""
        await self._drain()
        scope.cancel()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._is_answered = True
            if self.extra_headers:
                extra = [(name.encode(), value.encode()) for name, value in self.extra_headers.items()]
                message = {**message, "headers": [*message.get("headers", ()), *extra]}
        elif not message.get("more_body"):
            # The server reports a disconnect halfway through this send, and then readies the connection for reuse.
            with trio.CancelScope(shield=True):
                await self._send(message)
            return
        await self._send(message)

    async def refuse(self, response: Response) -> None:
        """Answers a request whose body may be unread. A reply that has begun is left to be cut off."""
        if self._is_answered:
            return
        await self.send(
            {"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers}
        )
        await self.send({"type": "http.response.body", "body": response.body, "more_body": True})
        with trio.move_on_after(_LINGER_SECONDS):
            while not self._has_sent_all:
                await self._next_message()
        # The last send waits for room in the queue of received messages.
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._drain)
            await self.send({"type": "http.response.body"})
            nursery.cancel_scope.cancel()

    async def _next_message(self) -> Message:
        message = await self._receive()
        self._has_sent_all = not message.get("more_body")
        return message

    async def _drain(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


async def wait_forever() -> Message:
    """The `receive` that a reply gets: the body is read already, and leaving arrives as a cancellation."""
    await trio.sleep_forever()
