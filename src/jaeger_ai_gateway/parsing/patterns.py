"""Regular expressions from callers and operators. They run on RE2, as in Jaeger, so none can hang the loop."""

import re
from collections.abc import Callable
from typing import cast

import re2

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False


def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        # re2 has no type information, and copies the interface of `re`.
        return cast(re.Pattern[str], re2.compile(text, _OPTIONS))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(f"{quoted(text)} is not an RE2 expression such as ^pay|cart ({cause})") from None


def pattern_test(text: str) -> Callable[[str], object]:
    """Tells whether a valid pattern matches anywhere, several times faster than a search, which also finds where."""
    patterns = re2.Set.SearchSet(_OPTIONS)
    patterns.Add(text)
    patterns.Compile()
    return cast(Callable[[str], object], patterns.Match)
