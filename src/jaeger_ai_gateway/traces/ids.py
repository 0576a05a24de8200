"""Trace and span ids in one spelling: lower-case hex, padded with zeros to full width."""

import base64
import re

TRACE_ID_DIGITS = 32
SPAN_ID_DIGITS = 16

_HEX = re.compile(r"[0-9a-f]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")
_MAX_OPAQUE_LENGTH = 64


def canonical_id(text: str, digits: int) -> str:
    """Old v3 exports spell ids in base64. Hand-made exports use any name, which is kept."""
    lowered = text.lower()
    if _HEX.fullmatch(lowered):
        return lowered.zfill(digits)[:_MAX_OPAQUE_LENGTH]
    if _BASE64.fullmatch(text):
        return base64.b64decode(text).hex().zfill(digits)
    return lowered[:_MAX_OPAQUE_LENGTH]


def is_hex(text: str) -> bool:
    return _HEX.fullmatch(text) is not None


class CanonicalIds(dict[str, str]):
    """Spells each id once, however many spans repeat it. An id of all zeros means none."""

    def __init__(self, digits: int) -> None:
        self._digits = digits

    def __missing__(self, text: str) -> str:
        spelled = canonical_id(text, self._digits)
        self[text] = spelled = spelled if spelled.strip("0") else ""
        return spelled
