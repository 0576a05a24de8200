"""Regular expressions that run on RE2, as in Jaeger: a search takes linear time, and lets go of the GIL."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any, cast

import re2

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted

# One search is linear, but finding every match is not: each search for `a(.*z)?` reads to the end of the line. So
# replacing has an allowance of CPU time. Sound patterns use it up only if they match every other byte.
_SECONDS_PER_BYTE = 0.5e-6
_SPARE_SECONDS = 0.05
_MATCHES_BETWEEN_CHECKS = 64


def compile_pattern(text: str) -> re.Pattern[str]:
    return cast(re.Pattern[str], _compile(text))


def compile_for_bytes(text: str, *, has_groups: bool = False) -> re.Pattern[bytes]:
    """For UTF-8. A search in a `str` encodes all of it again, and finding groups is several times slower."""
    return cast(re.Pattern[bytes], _compile(text, has_groups=has_groups))


def pattern_set(texts: Iterable[str]) -> Callable[[bytes], list[int] | None]:
    """Tells in one pass which of these valid patterns match anywhere, by their positions."""
    patterns = re2.Set.SearchSet(_options(has_groups=False))
    for text in texts:
        patterns.Add(text)
    patterns.Compile()
    return cast(Callable[[bytes], list[int] | None], patterns.Match)


def replace_matches(pattern: re.Pattern[bytes], data: bytes, replacement: bytes) -> bytes:
    """Takes linear time. If the pattern would need more, all that is left of `data` counts as one match."""
    kept: list[bytes] = []
    done, deadline = 0, 0.0
    for count, match in enumerate(pattern.finditer(data), 1):
        start, end = match.span()
        if count % _MATCHES_BETWEEN_CHECKS == 0:
            now = time.thread_time()
            deadline = deadline or now + _SPARE_SECONDS + _SECONDS_PER_BYTE * len(data)
            if now > deadline:
                return replacement.join([*kept, data[done:start], b""])
        if start < end:
            kept.append(data[done:start])
            done = end
    return replacement.join([*kept, data[done:]])


def _compile(text: str, *, has_groups: bool = True) -> Any:
    """re2 has no type information, and copies the interface of `re`."""
    try:
        return re2.compile(text, _options(has_groups=has_groups))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(f"{quoted(text)} is not an RE2 expression such as ^pay|cart ({cause})") from None


def _options(*, has_groups: bool) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = not has_groups
    return options
