"""Trace and span ids in one spelling: lower-case hex, padded with zeros to full width."""

import base64
import re

TRACE_ID_DIGITS = 32
SPAN_ID_DIGITS = 16

_HEX = re.compile(r"[0-9a-f]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")
_MAX_OPAQUE_LENGTH = 64
_NO_SPAN_ID = "0" * SPAN_ID_DIGITS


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


def span_id_of(text: str) -> str:
    """Empty for an id of all zeros, which means none. The usual id costs no search: this runs twice for each span."""
    spelled = text.lower() if len(text) == SPAN_ID_DIGITS else text and canonical_id(text, SPAN_ID_DIGITS)
    return "" if spelled == _NO_SPAN_ID else spelled


def trace_id_of(text: str) -> str:
    return canonical_id(text or "0", TRACE_ID_DIGITS)
