"""What makes two spans the same kind of work."""

import re
from functools import lru_cache
from typing import NamedTuple

from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.traces.span import Span

# A number, a UUID or a long hexadecimal word that stands alone, as in `GET /user/42` but not `/v2/` or `s3`.
_ID = re.compile(r"(?<![\w.-])(?:\d+|[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){2,})(?![\w.-])")
_LITERAL = re.compile(r"'[^']*'")
_URL = re.compile(r"\w+://([^/?#]*)([^?#]*)")
_STATEMENT_KEYS = ("db.query.text", "db.statement", "sql.query")
_URL_KEYS = ("url.full", "http.url")
_PEER_KEYS = ("peer.service", "server.address", "net.peer.name")
_MAX_TARGET_LENGTH = 300
_NAME_IN_SENTENCE = 80


class Operation(NamedTuple):
    service: str
    name: str  # With ids replaced by `{id}`.

    def __str__(self) -> str:
        return f"{clipped(self.service, _NAME_IN_SENTENCE)} {clipped(self.name, _NAME_IN_SENTENCE)}"


class Call(NamedTuple):
    """Clients name very different calls alike (`HTTP GET`), so the operation that answers is part of a call."""

    operation: Operation
    callee: Operation | None

    @property
    def target(self) -> Operation:
        return self.callee or self.operation


@lru_cache(16384)
def _operation(service: str, name: str) -> Operation:
    return Operation(service, _ID.sub("{id}", name))


def operation_of(span: Span) -> Operation:
    return _operation(span.service, span.name)


def callee_of(span: Span, parent: Span | None) -> Span | None:
    """The span that answers, if this span is no more than the caller's side of a remote call."""
    if len(span.children) != 1:
        return None
    child = span.children[0]
    if span.kind in ("client", "producer"):
        is_remote = child.service != span.service or child.kind in ("server", "consumer")
    else:
        # Some tracers state no kinds. Then it is a span within one service that only wraps a span of another.
        is_inner = parent is not None and parent.service == span.service
        is_remote = is_inner and child.service != span.service and span.kind == child.kind == "internal"
    return child if is_remote else None


def call_of(span: Span, parent: Span | None) -> Call:
    callee = callee_of(span, parent)
    return Call(operation_of(span), operation_of(callee) if callee else None)


def destination_of(span: Span) -> str:
    """The statement, URL or peer that a client's attributes name, without its parameters. Empty if there is none."""
    attributes = span.attributes(_STATEMENT_KEYS + _URL_KEYS + _PEER_KEYS)

    def first(keys: tuple[str, ...]) -> str:
        return next((str(attributes[key])[:_MAX_TARGET_LENGTH] for key in keys if key in attributes), "")

    if statement := first(_STATEMENT_KEYS):
        return _ID.sub("?", _LITERAL.sub("?", statement))
    if url := _URL.match(first(_URL_KEYS)):
        return url[1] + _ID.sub("{id}", url[2])
    return first(_PEER_KEYS)
