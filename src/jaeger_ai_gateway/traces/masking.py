"""Masks secrets in span text. The decoders apply it, so no tool can see what it hides."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import parse_json, to_json
from jaeger_ai_gateway.parsing.patterns import compile_pattern, pattern_test
from jaeger_ai_gateway.parsing.text import MASK, clipped, without_echoes
from jaeger_ai_gateway.traces.span import Attributes, Value

# Names appear in every row of a result. Some clients name a span after its whole SQL statement.
_MAX_NAME_LENGTH = 1000
_MAX_REMEMBERED_LENGTH = 256

_SECRET_WORDS = (
    r"authorization|cookies?|pass(?:word|wd|phrase)s?|pwd|secrets?|credentials?|jwt"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|subscription|license)[-_. ]?key(?:_base)?"
)
# A key is judged by how it ends: `db.password` holds a secret, `password.policy` and `usage.input_tokens` do not.
_KEY_TAIL = r"(?:[-_.]?(?:value|hash|header|confirmation|\d+))?\]?$"
_SECRET_KEY = re.compile(rf"(?:{_SECRET_WORDS}|(?:^|[-_.])(?:pass|auth)){_KEY_TAIL}|cookies?\.", re.IGNORECASE)
# A number under such a key is a measurement, as in `time_to_first_token`.
_TOKEN_KEY = re.compile(rf"token{_KEY_TAIL}", re.IGNORECASE)

_NAMED = rf"(?i:{_SECRET_WORDS}|token|_pass)"
# After a colon there is often a sentence. A secret has a digit, or is the last thing on its line.
_WITH_DIGIT = r"[^\s,;\"'{\[]*\d[^\s,;\"']*"
# In each, the one capturing group is the secret.
_SECRET_TEXT = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$))",
    r"(eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)",
    r"\b((?:sk|rk)[-_](?:live_|test_)?[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35})",
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{16,})",
    # URLs and connection strings
    r"://[^\s/:@\"']*:([^\s/\"']+|\d*[^\s\d/?#@\"'][^\s@\"']*)@",
    r"://([\w-]{20,})@",
    r"\w:([^\s:/]+)@(?:tcp|unix)\(",
    r"jdbc:oracle:\w+:[^\s/@]+/([^\s@&]+)@",
    # Headers
    r"(?i:authorization\s*[=:]\s*((?:basic|bearer|digest|negotiate|ntlm|aws4\S*) [^\r\n\"]+))",
    rf"(?i:authorization)\s*[=:]\s*((?:\w+ )?{_WITH_DIGIT})",
    r"(?i:cookie)\s*[=:]\s*([^\s=\"]+=[^\r\n]*)",
    r"(?i:\bbearer) ((?:[a-zA-Z]*(?:\d|[._~+/-]\w)|[a-zA-Z]{16})[\w.~+/=-]*)",
    r"\bBasic ([A-Za-z0-9+/]{6,}[A-Z0-9][A-Za-z0-9+/]*=*)",
    # A name and its value, as JSON, XML, Go, query strings and logs write them
    rf"{_NAMED}\"?\s*:\s*\[\"?([^\]]*[^\]\"])\"?\]",
    rf"{_NAMED}\\?[\"']?\s*(?:=>|[=:])\s*\[?\\\"((?:[^\\\"]|\\[^\"])+)",
    rf"{_NAMED}[\"']?\s*(?:=>|[=:])\s*\[?\"((?:[^\\\"]|\\.)+)",
    rf"{_NAMED}[\"']?\s*(?:=>|[=:])\s*\[?'((?:[^\\']|\\.){{2,}})",
    rf"{_NAMED}>([^<]+)</",
    rf"(?:{_NAMED}|[?&](?i:key|sig|signature|x-amz-signature|pass|auth))(?:=| = |%3[dD])([^\s&;\"'=][^\s&;\"']*)",
    rf"{_NAMED}\"?: ?({_WITH_DIGIT})",
    r"(?i:pass(?:word|wd)): ?([^\s,;\"'{\[]+)(?m:[,;}\r]|$)",
    # Commands
    rf"--[\w-]*{_NAMED}(?: |\", ?\")([^\s\"-][^\s\"]*)",
    r" (?:-u|--user) [^\s:]+:(\S+)",
    r"(?i:identified by|password) '([^']+)'",
    r"^(?:AUTH|(?i:hello \d auth)) (.+)",
    rf"^auth ((?:\S+ )?{_WITH_DIGIT})$",
)
_PLACEHOLDER = re.compile(r"(?:\?|\$\d{1,3}|%s|:[a-z_]+|@p\d+)[,)]?")  # In a prepared statement.
# Each costs a call into RE2. In a text with more, all that follows is masked as one.
_MAX_SECRETS = 1000


class Masker:
    """`keys` are masked wherever they are a whole key or its last dotted parts. `patterns` mask what they match."""

    def __init__(self, *, enabled: bool = True, keys: Sequence[str] = (), patterns: Sequence[str] = ()) -> None:
        self._enabled = enabled
        self._key_endings = tuple(f".{key.lower()}" for key in keys)
        self._patterns = [compile_pattern(pattern) for pattern in patterns]
        self._secret_text = compile_pattern("|".join(_SECRET_TEXT))
        self._holds_secret = pattern_test(self._secret_text.pattern)
        # Spans repeat the same few keys, names and values.
        self.name = lru_cache(4096)(self._name)
        self._is_secret_key = lru_cache(4096)(self._judge_key)
        self._short_attribute = lru_cache(65536, typed=True)(self._attribute)

    def attributes(self, pairs: Iterable[tuple[str, Value]]) -> Attributes:
        short, long = self._short_attribute, self._attribute
        return {
            key: (long if type(value) is str and len(value) > _MAX_REMEMBERED_LENGTH else short)(key, value)
            for key, value in pairs
        }

    def text(self, text: str) -> str:
        if not self._enabled:
            return text
        if self._holds_secret(text):
            text = self._without_known_secrets(text)
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        return text

    def document(self, text: str, hidden: Collection[str]) -> str:
        """Masks text from another server. If it is JSON, the rules about keys apply too."""
        try:
            value = parse_json(text)
        except InvalidInput:
            return self.text(without_echoes(text, hidden))
        masked = self.tree(value, hidden)
        return text if masked == value else to_json(masked)

    def tree(self, value: object, hidden: Collection[str], key: str = "") -> Any:
        """Masks decoded JSON, and in it the echoes of `hidden` header values."""
        if isinstance(value, dict):
            return {without_echoes(name, hidden): self.tree(item, hidden, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.tree(item, hidden, key) for item in value]
        if isinstance(value, str):
            value = without_echoes(value, hidden)
        return self._attribute(key, value) if isinstance(value, Value) else value

    def _without_known_secrets(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for count, match in enumerate(self._secret_text.finditer(text)):
            start, end = match.span(match.lastindex or 0)
            if count == _MAX_SECRETS:
                return "".join([*parts, text[done:start], MASK])
            if not _PLACEHOLDER.fullmatch(text, start, end):
                parts += text[done:start], MASK
                done = end
        return "".join([*parts, text[done:]])

    def _name(self, name: str) -> str:
        return clipped(self.text(name), _MAX_NAME_LENGTH)

    def _attribute(self, key: str, value: Value) -> Value:
        is_text = isinstance(value, str)
        if self._enabled and not isinstance(value, bool) and self._is_secret_key(key[-200:], is_text):
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def _judge_key(self, key: str, is_text: bool) -> bool:
        return bool(
            _SECRET_KEY.search(key)
            or (is_text and _TOKEN_KEY.search(key))
            or f".{key.lower()}".endswith(self._key_endings)
        )
