"""The kinds of value that several blocks of the configuration use."""

import re
from pathlib import Path
from typing import Annotated, Any

from jaeger_ai_gateway.parsing.addresses import parse_url
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Form, text_form
from jaeger_ai_gateway.parsing.patterns import compile_pattern
from jaeger_ai_gateway.parsing.structuring import structure
from jaeger_ai_gateway.parsing.text import quoted
from jaeger_ai_gateway.parsing.times import SECOND_US, parse_duration

KIB = 1024
MIB = 1024 * KIB


def _seconds(text: str) -> float:
    return parse_duration(text) / SECOND_US


def _positive_seconds(text: str) -> float:
    if seconds := _seconds(text):
        return seconds
    raise InvalidInput("must be longer than zero")


def _http_url(text: str) -> str:
    return text and parse_url(text, "http", "https")


def _base_url(text: str) -> str:
    if "?" in text or "#" in text:
        raise InvalidInput("must have no query or fragment")
    return _http_url(text).rstrip("/")


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", text, re.ASCII):
        raise InvalidInput(f"{quoted(text)} is not a header name")
    return text.lower()


def _header_value(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise InvalidInput("must be printable ASCII on one line")
    return text.strip()


def _headers(value: Any) -> dict[str, str]:
    """A mapping or, as Jaeger also takes, a list of names and values."""
    if isinstance(value, list) and all(isinstance(each, dict) and each.keys() == {"name", "value"} for each in value):
        value = {str(each["name"]): each["value"] for each in value}
    return structure(value, dict[HeaderName, HeaderValue])


def _readable_file(text: str) -> str:
    try:
        if text:
            Path(text).open("rb").close()
    except (OSError, ValueError) as error:
        raise InvalidInput(f"cannot read {quoted(text)}: {getattr(error, 'strerror', error)}") from error
    return text


Seconds = Annotated[float, text_form(_seconds)]
PositiveSeconds = Annotated[float, text_form(_positive_seconds)]
HttpUrl = Annotated[str, text_form(_http_url)]
BaseUrl = Annotated[str, text_form(_base_url)]
HeaderName = Annotated[str, text_form(_header_name)]
HeaderValue = Annotated[str, text_form(_header_value)]
Headers = Annotated[dict[str, str], Form(_headers)]
ReadableFile = Annotated[str, text_form(_readable_file)]
Pattern = Annotated[str, text_form(lambda text: compile_pattern(text).pattern)]
