"""Putting untrusted text of any length into a message."""

import difflib
from collections.abc import Iterable


def clipped(text: str, limit: int) -> str:
    """The start of `text`, with a count of what was cut."""
    return text if len(text) <= limit else f"{text[:limit]}...[{len(text) - limit} more characters]"


def quoted(value: object) -> str:
    return repr(clipped(str(value), 80))


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.0) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None
