"""Runs the readers over a text, and again under each layer of escapes.

It is linear in the length of the text. RE2 looks for cues, without the GIL, and ordinary text has none. Python reads
only at a cue, and never again what it has read. Each layer of escapes costs one more pass, and their number is capped.
"""

import re
from collections.abc import Iterator
from functools import partial

from jaeger_ai_gateway.parsing.patterns import compile_for_bytes, pattern_set
from jaeger_ai_gateway.traces.masking.commands import command_readers
from jaeger_ai_gateway.traces.masking.escapes import (
    BACKSLASH_CUE,
    BACKSLASHES,
    ENTITIES,
    ENTITY_CUE,
    PERCENT_CUE,
    PERCENT_WORD,
    PERCENTS,
    Escapes,
)
from jaeger_ai_gateway.traces.masking.literals import LITERAL_CUE, LiteralSearch, parse_literal
from jaeger_ai_gateway.traces.masking.names import Names
from jaeger_ai_gateway.traces.masking.pairs import pair_readers
from jaeger_ai_gateway.traces.masking.reader import Secret
from jaeger_ai_gateway.traces.masking.shapes import SHAPE_READERS
from jaeger_ai_gateway.traces.masking.sql import sql_readers

# Under this many layers a quote takes a thousand backslashes. What lies deeper is masked unread.
_MAX_LAYERS = 10
_ESCAPE_CUES = (BACKSLASH_CUE, ENTITY_CUE, PERCENT_CUE)


class Finder:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._readers = [*SHAPE_READERS, *pair_readers(names), *command_readers(names), *sql_readers(names)]
        cues = [reader.cue for reader in self._readers]
        self._cues = [compile_for_bytes(cue, has_groups=True) for cue in cues]
        self._which_cues = pattern_set(cues)
        self._literal = compile_for_bytes(LITERAL_CUE, has_groups=True)
        self._escapes = [compile_for_bytes(cue) for cue in _ESCAPE_CUES]
        self._percent_word = compile_for_bytes(PERCENT_WORD)
        # In a literal, a name counts wherever it stands, and a flag is a string of its own.
        any_cue = "|".join(f"(?:{cue})" for cue in (*cues, *_ESCAPE_CUES, r"""["']-[A-Za-z-]"""))
        self._cue_in_literal = compile_for_bytes(f"{any_cue}|{names.stems}")
        self._has_any_cue = pattern_set([rf"""{any_cue}|["'](?s:.*){names.stems}"""])

    def masked(self, text: str) -> str:
        if not self._has_any_cue(_one_byte_each(text)):
            return text
        parts: list[str] = []
        done = 0
        for start, end, mask in sorted(self._find(0, text), key=lambda secret: (secret.start, -secret.end)):
            if start >= done:
                parts += text[done:start], mask
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _find(self, layer: int, text: str) -> list[Secret]:
        if layer > _MAX_LAYERS:
            return [Secret(0, len(text))]
        data = _one_byte_each(text)
        if not self._has_any_cue(data):
            return []
        search = LiteralSearch(
            text,
            self._names,
            _CueWatch(self._cue_in_literal, data),
            partial(self._find_under, BACKSLASHES, layer, text),
        )
        secrets: list[Secret] = []
        gaps: list[tuple[int, int]] = []
        done = 0
        while cue := self._literal.search(data, done):
            literal = parse_literal(text, _span(cue)[0])
            secrets += search.secrets(literal)
            gaps.append((done, literal.start + 1))  # The bracket may end a cue, as in `IN (`.
            done = literal.end
        gaps.append((done, len(text)))
        return [*secrets, *self._find_between_literals(layer, text, data, gaps)]

    def _find_between_literals(
        self, layer: int, text: str, data: bytes, gaps: list[tuple[int, int]]
    ) -> Iterator[Secret]:
        # A cue counts only outside the literals, but its reader may go on into one.
        outside = bytearray(len(data))
        for start, end in gaps:
            outside[start:end] = data[start:end]
        data = bytes(outside)
        for index in self._which_cues(data) or ():
            position, read = 0, self._readers[index].read
            while cue := self._cues[index].search(data, position):
                secrets, position = read(text, *_span(cue), self._names)
                yield from secrets
        # One kind of escape at a time. The others are still there in the next layer.
        has_backslash, has_entity, has_percent = (_CueWatch(cue, data) for cue in self._escapes)
        for start, end in gaps:
            if has_backslash(start, end):
                yield from self._find_under(BACKSLASHES, layer, text, start, end)
            elif has_entity(start, end):
                yield from self._find_under(ENTITIES, layer, text, start, end)
            elif has_percent(start, end):
                for word in self._percent_word.finditer(data, start, end):
                    yield from self._find_under(PERCENTS, layer, text, *word.span())

    def _find_under(self, escapes: Escapes, layer: int, text: str, start: int, end: int) -> list[Secret]:
        found = escapes.find(text[start:end], partial(self._find, layer + 1))
        return [Secret(start + secret.start, start + secret.end, secret.mask) for secret in found]


class _CueWatch:
    """Tells whether a cue starts in a range, with one search for each cue and not for each range."""

    def __init__(self, cue: re.Pattern[bytes], data: bytes) -> None:
        self._cue = cue
        self._data = data
        self._next = -1

    def __call__(self, start: int, end: int) -> bool:
        if self._next < start:
            found = self._cue.search(self._data, start)
            self._next = found.start() if found else len(self._data)
        return self._next < end


def _one_byte_each(text: str) -> bytes:
    """Cues are ASCII. With `?` for every other character, a place in these bytes is the same place in the text."""
    return text.encode("ascii", "replace")


def _span(cue: re.Match[bytes]) -> tuple[int, int]:
    return cue.span(cue.lastindex or 0)
