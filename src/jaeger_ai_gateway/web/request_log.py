"""One log entry for a browser's request: who sent it, and what went back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import structlog
from starlette.types import Message, Send

from jaeger_ai_gateway.web.exchange import Exchange, HttpError

_log = structlog.get_logger()


@attrs.define
class _CountedSend:
    _send: Send
    status: int | None = None  # Stays None if the client left first.
    size: int = 0

    async def __call__(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        self.size += len(message.get("body", b""))
        await self._send(message)


@contextmanager
def logged(event: str, exchange: Exchange, send: Send, **fields: object) -> Iterator[Send]:
    """Yields the `send` to reply with."""
    counted, started = _CountedSend(send), time.perf_counter()
    try:
        yield counted
    except HttpError as error:
        counted.status = error.status
        raise
    finally:
        _log.info(
            event,
            **fields,
            status=counted.status,
            caller=exchange.caller.name,
            tenant=exchange.caller.tenant or None,
            duration_ms=round((time.perf_counter() - started) * 1000, 1),
            reply_bytes=counted.size,
        )
