"""Remembers results, since spans repeat the same few keys, names and values."""

from collections.abc import Callable
from typing import TypeVar

_Key = TypeVar("_Key", str, tuple[str, str])
_Result = TypeVar("_Result")

_MAX_KEY_LENGTH = 320  # Characters. Longer text seldom repeats, and would push out what does.
_ENTRY_BYTES = 150  # The table's slot and the key's tuple.


class Memo(dict[_Key, _Result]):
    """`memo[key]` is `compute(key)`. A hit runs no Python code, and `lru_cache` could neither count bytes nor refuse
    a long key. A full memo starts again. Threads may share it: a race only repeats work or miscounts one entry."""

    def __init__(self, compute: Callable[[_Key], _Result], max_bytes: int) -> None:
        self._compute: Callable[[_Key], _Result] = compute
        self._max_bytes = max_bytes
        self._bytes = 0

    def __missing__(self, key: _Key) -> _Result:
        result = self._compute(key)
        text = key if isinstance(key, str) else key[0] + key[1]
        if len(text) <= _MAX_KEY_LENGTH:
            size = _ENTRY_BYTES + text.__sizeof__() + result.__sizeof__()
            if self._bytes + size > self._max_bytes:
                self._bytes = 0
                self.clear()
            self._bytes += size
            self[key] = result
        return result
