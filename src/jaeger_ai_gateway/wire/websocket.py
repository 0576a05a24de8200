"""ACP's framing on a WebSocket: one JSON-RPC message per text frame."""

import math
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import trio
import trio_websocket
import wsproto.utilities

from jaeger_ai_gateway.wire.failures import describe_failure, first_error
from jaeger_ai_gateway.wire.http import system_tls
from jaeger_ai_gateway.wire.jsonrpc import ConnectionLost

ACP_VERSION = 1

# What the ACP SDK's client allows. trio-websocket's default, 1 MiB, is less than one large tool result.
MAX_FRAME_SIZE = 16 * 1024 * 1024
RECEIVE_BUFFER_SIZE = 64 * 1024

_CONNECT_SECONDS = 5.0
_QUEUED_FRAMES = 8


class WebSocketFrames:
    def __init__(self, connection: trio_websocket.WebSocketConnection) -> None:
        self._connection = connection

    async def send(self, frame: str) -> None:
        try:
            await self._connection.send_message(frame)
        except trio_websocket.ConnectionClosed as closed:
            raise _lost(closed) from closed

    async def receive(self) -> str:
        try:
            while not isinstance(frame := await self._connection.get_message(), str):
                pass  # ACP ignores binary frames.
        except trio_websocket.ConnectionClosed as closed:
            raise _lost(closed) from closed
        return frame


@asynccontextmanager
async def dial_websocket(
    url: str, headers: Mapping[str, str], tls: ssl.SSLContext | None
) -> AsyncIterator[WebSocketFrames]:
    """Raises `ConnectionLost`. Opens the socket itself, since the library leaks its own if a handshake is cancelled."""
    parts = urlsplit(url)
    host, is_secure = parts.hostname or "", parts.scheme == "wss"
    try:
        async with AsyncExitStack() as stack, trio.open_nursery() as nursery:
            with trio.fail_after(_CONNECT_SECONDS):
                stream: trio.SocketStream | trio.SSLStream[trio.SocketStream]
                stream = tcp = await trio.open_tcp_stream(host, parts.port or (443 if is_secure else 80))
                stack.callback(tcp.socket.close)
                if is_secure:
                    stream = trio.SSLStream(tcp, tls or system_tls(), server_hostname=host, https_compatible=True)
                connection = await trio_websocket.wrap_client_stream(
                    nursery,
                    stream,
                    parts.netloc.rpartition("@")[2],
                    (parts.path or "/") + (f"?{parts.query}" if parts.query else ""),
                    extra_headers=[(name.encode(), value.encode()) for name, value in headers.items()],
                    message_queue_size=_QUEUED_FRAMES,
                    max_message_size=MAX_FRAME_SIZE,
                    receive_buffer_size=RECEIVE_BUFFER_SIZE,
                )
            yield WebSocketFrames(connection)
            await connection.aclose()
            nursery.cancel_scope.cancel()
    except* (OSError, trio.TooSlowError, trio_websocket.HandshakeError, wsproto.utilities.ProtocolError) as errors:
        raise ConnectionLost(_dial_failure(first_error(errors))) from errors


async def accept_websocket(
    stream: trio.SocketStream,
    refusal: Callable[[Mapping[bytes, bytes]], tuple[int, str] | None],
    converse: Callable[[WebSocketFrames], Awaitable[None]],
) -> None:
    """Serves one connection. `refusal` takes the headers, named in lower case, and may give a status and a reason."""
    async with trio.open_nursery() as nursery:
        nursery.cancel_scope.relative_deadline = _CONNECT_SECONDS
        request = await trio_websocket.wrap_server_stream(
            nursery, stream, _QUEUED_FRAMES, MAX_FRAME_SIZE, RECEIVE_BUFFER_SIZE
        )
        if refused := refusal(dict(request.headers)):
            await request.reject(refused[0], body=f"{refused[1]}\n".encode())
        else:
            connection = await request.accept()
            nursery.cancel_scope.deadline = math.inf
            await converse(WebSocketFrames(connection))
        nursery.cancel_scope.cancel()


def _dial_failure(error: BaseException) -> str:
    if isinstance(error, trio_websocket.ConnectionRejected):
        return f"it refused the WebSocket with HTTP {error.status_code}"
    if isinstance(error, trio.TooSlowError):
        return f"no WebSocket handshake within {_CONNECT_SECONDS:g}s"
    return describe_failure(error)


def _lost(closed: trio_websocket.ConnectionClosed) -> ConnectionLost:
    reason = closed.reason
    detail = f" ({reason.reason or reason.name})" if reason else ""
    return ConnectionLost(f"the connection closed{detail}")
