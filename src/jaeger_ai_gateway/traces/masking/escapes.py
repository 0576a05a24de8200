"""Takes one layer of escapes off a text, and carries what is found there back to the text as it was written."""

import re
from bisect import bisect_left
from collections.abc import Callable
from html import unescape
from typing import NamedTuple

from jaeger_ai_gateway.traces.masking.reader import Secret

_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Escapes(NamedTuple):
    escape: re.Pattern[str]  # Each match stands for one character.
    character: Callable[[re.Match[str]], str]
    quote: str  # How a double quote is written.

    def plain(self, written: str) -> str:
        return self.escape.sub(self.character, written)

    def find(self, written: str, find: Callable[[str], list[Secret]]) -> list[Secret]:
        plain = self.plain(written)
        if not (secrets := find(plain)) or len(plain) == len(written):
            return secrets
        # For each escape: where its character is in the plain text, and how many more were written up to there.
        places, surplus = [], [0]
        for escape in self.escape.finditer(written):
            start, end = escape.span()
            places.append(start - surplus[-1])
            surplus.append(surplus[-1] + end - start - 1)

        def as_written(place: int) -> int:
            return place + surplus[bisect_left(places, place)]

        return [
            Secret(as_written(start), as_written(end), mask.replace("\\", "\\\\").replace('"', self.quote))
            for start, end, mask in secrets
        ]


def _after_backslash(escape: re.Match[str]) -> str:
    code = escape[1]
    return _CONTROLS.get(code, code) if len(code) == 1 else chr(int(code[1:], 16))


BACKSLASHES = Escapes(re.compile(r"""\\(["'\\/bfnrt]|u[0-9a-fA-F]{4})"""), _after_backslash, '\\"')
BACKSLASH_CUE = r"""\\(?:["'/nrt]|u00[0-7][0-9a-fA-F])"""

ENTITIES = Escapes(
    re.compile(r"&(?:quot|apos|lt|gt|amp|#3[49]|#x2[27]);"), lambda escape: unescape(escape[0]), "&quot;"
)
ENTITY_CUE = r"&(?:quot|apos|lt|#3[49]|#x2[27]);"

PERCENTS = Escapes(re.compile(r"%([0-7][0-9a-fA-F])"), lambda escape: chr(int(escape[1], 16)), "%22")
PERCENT_CUE = r"%(?i:2[0256f]|3[adf]|40|5[bdf])"  # Those that hide punctuation.
# Each parameter is decoded alone, since an `&` that comes out of one must not end it.
PERCENT_WORD = rf"""[^\s&"']*{PERCENT_CUE}[^\s&"']*"""
