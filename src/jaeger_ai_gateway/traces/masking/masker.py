"""What the rest of the gateway calls: masking for attributes, names, text and other servers' documents."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import parse_json, to_json
from jaeger_ai_gateway.parsing.patterns import compile_for_bytes, replace_matches
from jaeger_ai_gateway.parsing.text import MASK, clipped, without_echoes
from jaeger_ai_gateway.traces.masking.finder import Finder
from jaeger_ai_gateway.traces.masking.memo import Memo
from jaeger_ai_gateway.traces.masking.names import Names
from jaeger_ai_gateway.traces.masking.values import is_secret
from jaeger_ai_gateway.traces.span import Attributes, Value

# Names appear in every row of a result. Some clients name a span after its whole SQL statement.
_MAX_NAME_LENGTH = 1000
_NAME_MEMO_BYTES = 2 * 1024 * 1024
_ATTRIBUTE_MEMO_BYTES = 20 * 1024 * 1024  # About 60,000 ordinary attributes.


class Masker:
    """`keys` are masked wherever they are a whole name or its last dotted parts. `patterns` mask what they match.

    Threads may share one.
    """

    def __init__(self, *, enabled: bool = True, keys: Sequence[str] = (), patterns: Sequence[str] = ()) -> None:
        self._enabled = enabled
        self._names = Names(keys)
        self._finder = Finder(self._names)
        self._patterns = [compile_for_bytes(pattern) for pattern in patterns]
        self._texts = Memo(self._text_attribute, _ATTRIBUTE_MEMO_BYTES)
        self.name = Memo(self._name, _NAME_MEMO_BYTES).__getitem__

    def attributes(self, pairs: Iterable[tuple[str, Value]]) -> Attributes:
        texts, holds = self._texts, self._names.holds
        return {
            key: texts[key, value] if type(value) is str else MASK if holds[key] and self._hides(key, value) else value
            for key, value in pairs
        }

    def text(self, text: str) -> str:
        return self._without_matches(self._finder.masked(text)) if self._enabled else text

    def document(self, text: str, hidden: Collection[str]) -> str:
        """Masks text from another server. If it is JSON, it stays JSON."""
        try:
            value = parse_json(text)
        except InvalidInput:
            return self.text(without_echoes(text, hidden))
        masked = self.tree(value, hidden)
        return text if masked == value else to_json(masked)

    def tree(self, value: object, hidden: Collection[str], key: str = "") -> Any:
        """Masks decoded JSON, and in it the echoes of `hidden` header values."""
        if self._enabled and (masked := self._finder.masked(written := to_json({key: value}))) != written:
            (value,) = msgspec.json.decode(masked).values()
        return self._without_echoes_and_matches(value, hidden)

    def _without_echoes_and_matches(self, value: object, hidden: Collection[str]) -> Any:
        if isinstance(value, dict):
            clean = self._without_echoes_and_matches
            return {without_echoes(name, hidden): clean(item, hidden) for name, item in value.items()}
        if isinstance(value, list):
            return [self._without_echoes_and_matches(item, hidden) for item in value]
        return self._without_matches(without_echoes(value, hidden)) if isinstance(value, str) else value

    def _without_matches(self, text: str) -> str:
        if not self._patterns or not self._enabled:
            return text
        masked = data = text.encode(errors="replace")
        for pattern in self._patterns:
            masked = replace_matches(pattern, masked, MASK.encode())
        return text if masked == data else masked.decode(errors="replace")

    def _name(self, name: str) -> str:
        return clipped(self.text(name), _MAX_NAME_LENGTH)

    def _text_attribute(self, pair: tuple[str, str]) -> str:
        key, value = pair
        return MASK if self._names.holds[key] and self._hides(key, value) else self.text(value)

    def _hides(self, key: str, value: Value) -> bool:
        return self._enabled and not isinstance(value, bool) and is_secret(self._names.holds[key], str(value))
