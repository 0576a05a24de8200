"""Putting untrusted text of any length into a message."""

import difflib
from collections.abc import Iterable

MASK = "[REDACTED]"

_MIN_SECRET_LENGTH = 8


def clipped(text: str, limit: int) -> str:
    """The start of `text`, with a count of what was cut."""
    return text if len(text) <= limit else f"{text[:limit]}...[{len(text) - limit} more characters]"


def quoted(value: object) -> str:
    return repr(clipped(str(value), 80))


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.0) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def without_echoes(text: str, header_values: Iterable[str]) -> str:
    """Masks the credentials that a server quotes back. Short values are left, since they are also ordinary words."""
    for value in header_values:
        secret = value.rpartition(" ")[2]
        if len(secret) >= _MIN_SECRET_LENGTH * (2 if secret.isalpha() else 1):
            text = text.replace(secret, MASK)
    return text
