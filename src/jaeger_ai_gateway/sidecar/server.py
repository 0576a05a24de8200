"""Accepts ACP connections: never from a web page, and only with the shared secret if there is one."""

import hmac
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import structlog
import trio

from jaeger_ai_gateway.parsing.addresses import Address, is_loopback
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.wire.failures import CannotListen, first_error
from jaeger_ai_gateway.wire.jsonrpc import Frames
from jaeger_ai_gateway.wire.websocket import accept_websocket

# Speaks ACP on one connection, and returns when the connection is lost.
Converse = Callable[[Frames], Awaitable[None]]

_log = structlog.get_logger()


def check_exposure(address: Address, secret: str) -> None:
    if not secret and not is_loopback(address.host):
        raise InvalidInput(f"--listen: {address} is open to other hosts, so it needs --secret-file")


async def serve_acp(
    converse: Converse, address: Address, secret: str, *, task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED
) -> None:
    """Reports its URL once it listens, and serves until it is cancelled. Raises `CannotListen`."""
    try:
        listeners = await trio.open_tcp_listeners(address.port, host=address.host)
    except OSError as error:
        raise CannotListen(address, error) from error
    task_status.started(f"ws://{Address(address.host, listeners[0].socket.getsockname()[1])}")
    await trio.serve_listeners(partial(_serve, converse, secret), listeners)


async def _serve(converse: Converse, secret: str, stream: trio.SocketStream) -> None:
    try:
        # Otherwise a gateway whose host has died would hold its agent for good.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        await accept_websocket(stream, partial(_refusal, secret), converse)
    except* Exception as errors:
        _log.warning("connection failed", cause=type(first_error(errors)).__name__)


def _refusal(secret: str, headers: Mapping[bytes, bytes]) -> tuple[int, str] | None:
    scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
    # Any web page may open a WebSocket to loopback, but none can leave out this header.
    if b"origin" in headers:
        refusal = 403, "web pages may not connect; they chat through the gateway"
    elif secret and not (scheme.lower() == b"bearer" and hmac.compare_digest(offered.strip(), secret.encode())):
        refusal = 401, "the secret is missing or wrong; set 'Authorization: Bearer SECRET' in ai.agent_headers"
    else:
        return None
    _log.warning("connection refused", reason=refusal[1])
    return refusal
