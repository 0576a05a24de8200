"""Putting untrusted text of any length into a message."""

from collections.abc import Iterable

MASK = "[REDACTED]"

_MIN_SECRET_LENGTH = 8


def clipped(text: str, limit: int) -> str:
    """The start of `text`, with a count of what was cut."""
    return text if len(text) <= limit else f"{text[:limit]}...[{len(text) - limit} more characters]"


def quoted(value: object) -> str:
    return repr(clipped(str(value), 80))


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.0) -> str | None:
    """Of those that are at least `cutoff` alike, from 0 to 1."""
    from rapidfuzz import fuzz, process  # Seldom needed, and it would slow every start.

    # Drawing each choice from a generator lets other threads run meanwhile.
    pending = (choice for choice in choices)
    scored = process.extract_iter(word, pending, scorer=fuzz.ratio, processor=_comparable, score_cutoff=100 * cutoff)
    best = min(scored, key=lambda each: (-each[1], each[0]), default=None)
    return best and best[0]


def _comparable(text: str) -> str:
    return text[:200].lower()


def without_echoes(text: str, header_values: Iterable[str]) -> str:
    """Masks the credentials that a server quotes back. Short values are left, since they are also ordinary words."""
    for value in header_values:
        secret = value.rpartition(" ")[2]
        if len(secret) >= _MIN_SECRET_LENGTH * (2 if secret.isalpha() else 1):
            text = text.replace(secret, MASK)
    return text
