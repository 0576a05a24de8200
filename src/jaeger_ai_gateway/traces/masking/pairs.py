"""A name and its value in running text: URL queries, headers, connection strings, logs, YAML, XML and source code.

What joins the two says how far to trust the name. Quotes or a bare `=` state a value. A colon or a spaced `=` may as
well be part of a sentence, an address or an expression, and then only what looks generated is taken for a secret.
"""

import re
from urllib.parse import unquote

from jaeger_ai_gateway.traces.masking.names import MAX_NAME_LENGTH, Holds, Names
from jaeger_ai_gateway.traces.masking.reader import QUOTED, Reader, Reading, Secret, judged, unquoted
from jaeger_ai_gateway.traces.masking.values import MAX_HARMLESS_LENGTH, PLACEHOLDER, SCHEME, is_secret

_MAX_PARAMETER_LENGTH = 4 * MAX_HARMLESS_LENGTH  # Still too long to be harmless with its escapes taken off.
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-["
_JOINTS = {
    # <add key="ApiKey" value="...">, a container's `env` in YAML, and a field of a multipart form
    "label": r"""["']?[\s,]+["']?(?i:value)["']?[ ]?[=:][ ]*|"\r?\n\r?\n""",
    "element": r"""(?: [\w:]+="[^"<>]*")*>(?:<!\[CDATA\[)?""",
    "sign": r"""["'`]?[\])]?(?:\s*(?:[=-]>|:=|[!=]?==?|<>)|(?:[ \t]*| provided):(?: [|>]-?\r?\n)?)[ \t]*""",
    "verb": r"""[`"]? (?i:is|was|i?like):? """,
    "space": r""" ["']""",
    # Words and the steps of a path follow a name too, so this takes only what is long and random.
    "nothing": r"(?:[ \t]+|/)[\w-]{0,24}[A-Za-z0-9]{16}",
}
_NAME_AND_JOINT = re.compile(
    rf"(?P<name>[\w.\[\]-]*+)(?:{'|'.join(f'(?P<{kind}>{joint})' for kind, joint in _JOINTS.items())})"
)

_PLACEHOLDER = re.compile(rf"(?:{SCHEME})?(?:{PLACEHOLDER})(?=[\s\"'`\\]|[,;&)\]}}]++(?:\W|[\w.-]{{1,64}}=|$)|::|$)")
# Perhaps inside a call, as in `md5('...')` and `Some("...")`.
_STRING = re.compile(
    rf"(?:\r?\n\s{{0,80}}(?='))?(?P<call>(?:\w{{1,40}}\( ?){{1,3}})?(?:[bruNEx]|_binary ?)?(?P<string>{QUOTED})"
)
_STRING_END = re.compile(r"""["'](?:\s*+$|\s*+[,:\]})]++(?:[\s"'{\[]|$)| \+ )""")
_LIST = re.compile(r"""(?:\[\]string\{|\[)((?:[^\[\]{}\n]){0,4096}+)[\]}]|\{([^{}\n"]{1,200}+)\}(?=;|$)""")
_ELEMENT = re.compile(r"(?:[^<\]]++|\](?!\]>))*+(?=\]\]>|</)|")
_OPENING_TAG = re.compile(r"<(?:\w+:)?$")
_COOKIES = re.compile(r"""[\w.-]++=(?:"[^\s"]*+"(?=;))?[^\s;"'\\]*+(?:; ?[\w.-]++=[^\s;"'\\]*+)*+""")
_PARAMETERS = re.compile(rf"""{SCHEME}(?:[\w-]++=(?:"[^"\n]*+"|[^\s,"'\\]++)(?:, ?(?=\w))?)++""")
_SCHEME = re.compile(rf"{SCHEME}(?=\S)")
_PARAMETER = re.compile(r"""(?:[^\s&#"'<>\\;]++|;(?![\w.-]{1,64}=|\s|$))*+""")
_PATH_PARAMETER = re.compile(r"""[^\s&#"'<>\\;?/]*+""")
_SETTING = re.compile(r"""[^;="'\\\n]{1,128}+(?=;)""")  # In a connection string, a value may have spaces.
# Punctuation may be part of a password. It ends the value only before the next name, a space or the end.
_BARE = re.compile(
    r"""(?:[^\s"'`<\\,;&]++|\\(?![nrt"'\\])|["'`](?=\w)|<(?!/)|[,;&](?![\w.%\[\]-]{1,64}[=:]|[\s"'{\[]|$))*+"""
)
_EXPRESSION = re.compile(r"[A-Za-z_][A-Za-z_.]*+[(\[](?![A-Za-z]*\d\w)|\((?i:select) |await |new ")
_LONG_RUN = re.compile(r"[\w-]{0,24}[A-Za-z0-9]{16}")
_WORD_AFTER = re.compile(r"[ \t/]++([\w+=-]++(?:\.[\w-]++)*+)")
_QUOTED_TABLE = re.compile(r"""["`\[]\w{1,64}["`\]]\.["`\[]""")
_AFTER_SQL_KEYWORD = re.compile(r"\b(?:WHERE|AND|OR|ON|SET|where|set) $")
_MEMBER = re.compile(r"[A-Za-z_]\w{0,30}(?:\.[A-Za-z_]{1,40})+")
_MORE_WORDS = re.compile(r":| +(?![\w.-]{1,64}[=:]|#)[\w(\"']")
_PORT = re.compile(r"\d{2,5}(?!\w)")
_STATUS = re.compile(r"[1-5]\d\d(?!\w)")


def pair_readers(names: Names) -> list[Reader]:
    return [Reader(rf"{names.stems}[\w.\[\]-]*(?:{'|'.join(_JOINTS.values())})", _read_pair)]


def _read_pair(text: str, start: int, end: int, names: Names) -> Reading:
    if not (pair := _NAME_AND_JOINT.match(text, start, end)):
        return Reading((), end)
    kind = pair.lastgroup or ""
    nothing = Reading((), pair.start(kind) if kind == "nothing" else end)
    window = text[max(0, start - MAX_NAME_LENGTH) : start]
    before = window.rstrip(_NAME_CHARACTERS)
    name = window[len(before) :] + pair["name"]
    is_parameter = pair[kind] == "=" and (before.endswith(("?", "&", "#")) or _in_bare_query(before, text, end))
    holds = _holds(name, before, is_parameter, names)
    if holds and kind == "nothing":
        return _whole(Holds.MAYBE, _WORD_AFTER.match(text, pair.start(kind)), 1)
    if not holds or _PLACEHOLDER.match(text, end) or _QUOTED_TABLE.match(text, end):
        return nothing
    if kind == "element":
        return _whole(holds, _ELEMENT.match(text, end)) if _OPENING_TAG.search(before) else nothing
    if kind == "space":
        # `secret "db" not found` only names one.
        is_plain = holds < Holds.PASSWORD and not _LONG_RUN.match(text, end)
        return nothing if is_plain else _read_string(holds, text, end - 1, names) or nothing
    if _STRING_END.match(text, end) and pair[kind][0] not in "\"'":
        return nothing  # The string in which the name stands ends here.
    if kind == "verb" and "like" not in pair[kind].lower():
        holds = min(holds, Holds.MAYBE)
    if reading := _read_string(holds, text, end, names):
        return reading
    if is_parameter and before.endswith(("?", "&", "#")):
        return _read_parameter(holds, text, end)
    if pair[kind] == "=" and before.endswith(";") and name.islower() and "/" in before.rpartition(" ")[2]:
        return _whole(holds, _PATH_PARAMETER.match(text, end))
    return _read_bare(holds, name, before, pair[kind], text, end, names)


def _in_bare_query(before: str, text: str, start: int) -> bool:
    """A query without its `?` is told from a log line by how the value ends."""
    value = _PARAMETER.match(text, start, start + _MAX_PARAMETER_LENGTH)
    after = text[value.end() : value.end() + 1] if value else ""
    return after == "&" or (not after.isspace() and not before[-1:].isspace())


def _holds(name: str, before: str, is_parameter: bool, names: Names) -> Holds:
    if before.endswith("\\") and name.startswith(("n", "r", "t")):
        return Holds.NOTHING if names.holds[name[1:]] else names.holds[name]  # It is read again without the escape.
    if is_parameter:
        return names.in_query(name)
    if name.lower() in ("key", "token") and before.endswith(" "):  # As in "API key".
        return names.holds[f"{before[:-1].rpartition(' ')[2]} {name}"]
    return names.holds[name]


def _read_string(holds: Holds, text: str, start: int, names: Names) -> Reading | None:
    if not (string := _STRING.match(text, start)):
        return None
    start, end = unquoted(string, "string")
    is_lookup = string["call"] and text[start:end].isupper() and names.holds[text[start:end]]  # getenv("API_KEY")
    secrets = [] if is_lookup else judged(holds, text, start, end)
    return Reading(secrets, end if secrets or is_lookup else start)


def _read_parameter(holds: Holds, text: str, start: int) -> Reading:
    value = _PARAMETER.match(text, start)
    assert value
    end = _without_closers(text, start, value.end())
    if is_secret(holds, unquote(text[start : min(end, start + _MAX_PARAMETER_LENGTH)])):
        return Reading([Secret(start, end)] if start < end else (), end)
    return Reading((), start)


def _read_bare(holds: Holds, name: str, before: str, joint: str, text: str, start: int, names: Names) -> Reading:
    nothing = Reading((), start)
    if listed := _LIST.match(text, start):
        return _whole(holds, listed, listed.lastindex or 0)
    if whole := (_COOKIES if "cookie" in name.lower() else _PARAMETERS).match(text, start):
        return _whole(Holds.KEY, whole)
    if scheme := _SCHEME.match(text, start):
        start, holds = scheme.end(), max(holds, Holds.KEY)
    if joint == ":" and _is_address(holds, name, before, text, start):
        return nothing
    if _EXPRESSION.match(text, start, start + MAX_HARMLESS_LENGTH) or text.startswith(("{", "[{"), start):
        return nothing
    is_setting = joint.strip() == "=" and before.rstrip(" ").endswith(";")
    value = (is_setting and _SETTING.match(text, start)) or _BARE.match(text, start)
    assert value
    end = _without_closers(text, start, value.end())
    if _MEMBER.fullmatch(text, start, end) and (joint != "=" or "." in name or names.holds[text[start:end]]):
        holds = min(holds, Holds.MAYBE)  # a.token = b.token
        if names.holds[text[start:end]]:
            return Reading((), end)
    if joint != "=" and holds is not Holds.PRIVATE:
        is_own_line = joint != ":" and not before.rpartition("\n")[2].strip(" \t\"'")
        is_in_sentence = _MORE_WORDS.match(text, end) or (":" in joint and _STATUS.match(text, start))
        is_column = "=" in joint and _AFTER_SQL_KEYWORD.search(before)
        if is_in_sentence or is_column or (holds is Holds.KEY and not is_own_line and not scheme and ":" in joint):
            holds = Holds.MAYBE
    secrets = judged(holds, text, start, end)
    return Reading(secrets, end) if secrets or end == start else nothing


def _is_address(holds: Holds, name: str, before: str, text: str, start: int) -> bool:
    """The name is a host before its port, a user in a URL, or one step of a path such as an ARN or `Token::new`."""
    if before.endswith("://") or text.startswith(":", start) or "arn:" in before.rpartition(" ")[2]:
        return True
    return bool(_PORT.match(text, start)) and (holds < Holds.PASSWORD or "-" in name or before.endswith("@"))


def _without_closers(text: str, start: int, end: int) -> int:
    """Punctuation at the end belongs to the sentence or the brackets around a value."""
    return start + len(text[start:end].rstrip(".:,)]}>"))


def _whole(holds: Holds, value: re.Match[str] | None, group: int = 0) -> Reading:
    assert value
    secrets = judged(holds, value.string, *value.span(group))
    return Reading(secrets, value.end() if secrets else value.start())
