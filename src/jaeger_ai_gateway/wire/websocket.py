"""ACP's framing on a WebSocket: one JSON-RPC message per text frame."""

import trio_websocket

from jaeger_ai_gateway.wire.jsonrpc import ConnectionLost

ACP_VERSION = 1

# What the ACP SDK's client allows. trio-websocket's default, 1 MiB, is less than one large tool result.
MAX_FRAME_SIZE = 16 * 1024 * 1024
RECEIVE_BUFFER_SIZE = 64 * 1024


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


def _lost(closed: trio_websocket.ConnectionClosed) -> ConnectionLost:
    reason = closed.reason
    detail = f" ({reason.reason or reason.name})" if reason else ""
    return ConnectionLost(f"the connection closed{detail}")
