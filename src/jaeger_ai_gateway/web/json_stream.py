"""A JSON reply with long lists, sent as it is written: it is never whole in memory, and others go on meanwhile."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import trio
from starlette.datastructures import Headers
from starlette.types import Send

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.web.exchange import JSON_HEADERS

_ROWS_AT_ONCE = 1000  # About a millisecond of work.


async def send_json(fields: JsonObject, send: Send) -> None:
    """A field whose value is an iterator becomes a list. There is at least one other field."""
    headers = Headers(JSON_HEADERS).raw
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    for piece in _pieces(fields):
        await send({"type": "http.response.body", "body": piece, "more_body": True})
        await trio.lowlevel.checkpoint()
    await send({"type": "http.response.body"})


def _pieces(fields: JsonObject) -> Iterator[bytes]:
    lists = {name: rows for name, rows in fields.items() if isinstance(rows, Iterator)}
    unsent = msgspec.json.encode({name: value for name, value in fields.items() if name not in lists})[:-1]
    for name, rows in lists.items():
        unsent, comma = unsent + b',"%b":[' % name.encode(), b""
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            yield unsent + comma + msgspec.json.encode(batch)[1:-1]
            unsent, comma = b"", b","
        unsent += b"]"
    yield unsent + b"}"
