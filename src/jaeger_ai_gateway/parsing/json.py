"""JSON from and for peers."""

from typing import Any

import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput

JsonObject = dict[str, Any]

# Real tool schemas and arguments nest under 20 levels. pydantic, which the mcp SDK serialises with, fails near 250.
MAX_NESTING = 64


def parse_json(document: bytes | str) -> Any:
    try:
        value = msgspec.json.decode(document)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInput(f"not valid JSON: {error}") from error
    except RecursionError as error:
        raise _too_deep() from error
    _check_nesting(value)
    return value


def _check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
    raise _too_deep()


def to_json(value: object) -> str:
    """Compact, on one line."""
    return msgspec.json.encode(value).decode()


def json_size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _too_deep() -> InvalidInput:
    return InvalidInput(f"JSON nested deeper than {MAX_NESTING} levels")
