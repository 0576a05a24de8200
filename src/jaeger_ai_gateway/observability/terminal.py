"""Showing untrusted text on a terminal."""

import re

# Control characters but tab and line feed, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spells out what a terminal would act on. The spelling is JSON's, so a JSON document keeps its meaning."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """For text that must not pass itself off as a further line of output."""
    return inert(" ".join(text.split()))
