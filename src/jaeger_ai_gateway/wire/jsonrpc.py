"""One end of a JSON-RPC 2.0 connection, as ACP uses it: either side may send requests."""

import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn, Protocol

import msgspec
import trio

from jaeger_ai_gateway.parsing.json import JsonObject, to_json, whole_characters

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

# The peer's requests that are answered at once. More wait unread, so that a flood cannot exhaust memory.
_MAX_OPEN_REQUESTS = 256


class ConnectionLost(Exception):
    """The peer cannot be reached, has gone, or does not speak the protocol."""


class RpcError(Exception):
    """An error reply: raised by `Peer.request` on receiving one, and by a request handler to send one."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class MethodNotFound(RpcError):
    def __init__(self) -> None:
        super().__init__(METHOD_NOT_FOUND, "Method not found")


class Frames(Protocol):
    """Carries one JSON document per frame. Both methods raise `ConnectionLost` once the peer has gone."""

    async def send(self, frame: str) -> None: ...

    async def receive(self) -> str: ...


class Handler(Protocol):
    async def on_request(self, method: str, params: JsonObject) -> object:
        """Runs in a task of its own."""

    async def on_notification(self, method: str, params: JsonObject) -> None:
        """Runs before the next frame is read, so notifications and replies keep their order."""


class _Error(msgspec.Struct):
    code: int = INTERNAL_ERROR
    message: str = ""
    data: Any = None


class _Message(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: JsonObject | None = None
    result: Any = None
    error: _Error | None = None


_decode_message: Callable[[bytes], _Message] = msgspec.json.Decoder(_Message).decode


class Peer:
    def __init__(self, frames: Frames, handler: Handler) -> None:
        self._frames = frames
        self._handler = handler
        self._request_ids = itertools.count()
        self._waiting: dict[int | str | None, trio.MemorySendChannel[_Message]] = {}
        self._lost: ConnectionLost | None = None

    async def run(self) -> None:
        """Reads until the connection is lost. Open requests then fail, and running handlers are cancelled."""
        async with trio.open_nursery() as nursery:
            try:
                await self._read(nursery)
            except ConnectionLost as lost:
                self._lost = lost
            for reply in self._waiting.values():
                reply.close()
            nursery.cancel_scope.cancel()

    async def request(self, method: str, params: JsonObject) -> Any:
        if self._lost:
            raise self._lost
        request_id = next(self._request_ids)
        self._waiting[request_id], replies = trio.open_memory_channel[_Message](1)
        try:
            await self._send(id=request_id, method=method, params=params)
            reply = await replies.receive()
        except trio.EndOfChannel:
            raise ConnectionLost(str(self._lost)) from None
        finally:
            del self._waiting[request_id]
        if reply.error:
            raise RpcError(reply.error.code, reply.error.message, reply.error.data)
        return reply.result

    async def notify(self, method: str, params: JsonObject) -> None:
        await self._send(method=method, params=params)

    async def _read(self, nursery: trio.Nursery) -> NoReturn:
        open_requests = trio.Semaphore(_MAX_OPEN_REQUESTS)
        while True:
            frame = await self._frames.receive()
            if frame.isspace() or not frame:
                continue
            try:
                message = _decode_message(whole_characters(frame.encode()))
            except (msgspec.DecodeError, RecursionError) as error:
                raise ConnectionLost(f"it sent a frame that is not JSON-RPC ({error})") from error
            if message.method is None:
                # A reply to a request that was cancelled, or a second reply, has nobody to go to.
                with suppress(KeyError, trio.WouldBlock):
                    self._waiting[message.id].send_nowait(message)
            elif message.id is None:
                await self._handler.on_notification(message.method, message.params or {})
            else:
                await open_requests.acquire()
                nursery.start_soon(self._answer, message.id, message.method, message.params, open_requests.release)
                # The handler starts before the next frame is handled, which may be the request's cancellation.
                await trio.lowlevel.checkpoint()

    async def _answer(self, request_id: object, method: str, params: Any, on_done: Callable[[], None]) -> None:
        with suppress(ConnectionLost):
            try:
                await self._send(id=request_id, result=await self._handler.on_request(method, params or {}))
            except RpcError as error:
                data = {} if error.data is None else {"data": error.data}
                await self._send(id=request_id, error={"code": error.code, "message": str(error), **data})
        on_done()

    def _send(self, **fields: object) -> Awaitable[None]:
        return self._frames.send(to_json({"jsonrpc": "2.0", **fields}))
