"""What the readers of each syntax have in common."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaeger_ai_gateway.parsing.text import MASK
from jaeger_ai_gateway.traces.masking.names import Holds, Names
from jaeger_ai_gateway.traces.masking.values import is_secret


class Secret(NamedTuple):
    start: int
    end: int
    mask: str = MASK


class Reading(NamedTuple):
    secrets: Sequence[Secret]
    end: int  # The search for cues goes on from here. To keep it linear, a reader looks only a bounded way further.


class Reader(NamedTuple):
    cue: str  # An RE2 pattern for where the syntax may begin. Its one group, if it has one, is the cue proper.
    read: Callable[[str, int, int, Names], Reading]  # Takes the text, and the start and end of a cue.


def judged(holds: Holds, text: str, start: int, end: int) -> list[Secret]:
    return [Secret(start, end)] if start < end and is_secret(holds, text[start:end]) else []


# A quoted string, which may be cut off by the end of the text. SQL doubles a quote, and others put a backslash.
QUOTED = r"""(?s:"(?:[^"\\]++|\\.?|"")*+"?|'(?:[^'\\]++|\\.?|'')*+'?)"""


def unquoted(string: re.Match[str], group: int | str = 0) -> tuple[int, int]:
    """Where the content of a `QUOTED` string lies."""
    text, (start, end) = string.string, string.span(group)
    return start + 1, end - (end - start > 1 and text[end - 1] == text[start])
