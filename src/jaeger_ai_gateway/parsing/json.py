"""JSON from and for peers."""

import re
from typing import Any

import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput

JsonObject = dict[str, Any]

# Real tool schemas and arguments nest under 20 levels. pydantic, which the mcp SDK serialises with, fails near 250.
MAX_NESTING = 64
# Enough for over ten thousand chat messages. Each value costs time on the event loop, however small it is.
MAX_VALUES = 250_000

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def parse_json(document: bytes | str) -> Any:
    try:
        value = msgspec.json.decode(whole_characters(document.encode() if isinstance(document, str) else document))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInput(f"not valid JSON: {error}") from error
    except RecursionError as error:
        raise _too_deep() from error
    _check_size(value)
    return value


def whole_characters(document: bytes) -> bytes:
    """JavaScript writes half an emoji where it has cut a string. That becomes U+FFFD, since no UTF-8 can hold it."""
    if not _SURROGATE.search(document):
        return document
    return _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], document)


def _check_size(value: object) -> None:
    level, count = [value], 0
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
        if (count := count + len(level)) > MAX_VALUES:
            raise InvalidInput(f"JSON with more than {MAX_VALUES} values")
    raise _too_deep()


def to_json(value: object) -> str:
    """Compact, on one line."""
    return msgspec.json.encode(value).decode()


def json_size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _too_deep() -> InvalidInput:
    return InvalidInput(f"JSON nested deeper than {MAX_NESTING} levels")
