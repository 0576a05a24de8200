"""Literals in SQL whose name does not stand right before them. `pairs` finds those in `password = '...'`."""

import re
from collections.abc import Iterator

from jaeger_ai_gateway.traces.masking.names import Holds, Names
from jaeger_ai_gateway.traces.masking.reader import QUOTED, Reader, Reading, Secret, judged, unquoted

_TOKEN = re.compile(
    rf"(?:\s++|/\*[^*]{{0,200}}\*/)*+(?:[NnEeXxBb]?(?P<string>{QUOTED})|(?P<number>\d++\b|0x\w++)"
    rf"|(?P<word>[$:@]?\w++|`[^`]{{0,200}}`|\[[\w ]{{0,200}}\])|(?P<mark>[^;\s]))"
)
_PASSWORD = re.compile(rf"(?P<string>{QUOTED})|[^\s;\"'\\]++")
_ACCOUNT = re.compile(r"(?i:(?:create|alter) (?:user|role)|grant|connect to) ")
_MAX_ACCOUNT_LENGTH = 120  # How far before its password a statement may begin.
_LIST_START = re.compile(r"\s*+(?:(?i:(?:output [\w.,*\[\] ]{1,200}?)?values?)\s*+|[=,]\s*+)\(|\s*+(?i:select)\b")


def _read_rows(text: str, _start: int, end: int, names: Names) -> Reading:
    """The cue ends at the bracket before a list of columns. Rows of values may follow it."""
    items, end = _read_list(text, end)
    columns = [names.holds[item[-1][item[-1].lastgroup or 0].strip("`\"'[]")] if item else None for item in items]
    secrets: list[Secret] = []
    while any(columns) and (row := _LIST_START.match(text, end)):
        items, end = _read_list(text, row.end())
        for holds, item in zip(columns, items, strict=False):
            if (
                holds and row[0] == "=(" and item and item[0].lastgroup != "string"
            ):  # PostgreSQL's errors quote nothing.
                secrets += judged(holds, text, item[0].start(item[0].lastgroup or 0), item[-1].end())
            elif holds:
                secrets += _literals(holds, text, item)
    return Reading(secrets, end)


def _read_any_of(text: str, start: int, end: int, names: Names) -> Reading:
    if not (holds := names.holds[text[start:end].split()[0].rstrip('`"]')]):
        return Reading((), end)
    items, end = _read_list(text, end)
    return Reading([secret for item in items for secret in _literals(holds, text, item)], end)


def _read_compared(text: str, start: int, end: int, names: Names) -> Reading:
    """The cue is all of `'...' = column`."""
    column = text[text.rindex("=", start, end) + 1 : end].strip()
    return Reading(judged(names.holds[column], text, start + 1, text.index("'", start + 1)), end)


def _read_password(text: str, start: int, end: int, _names: Names) -> Reading:
    if not (value := _PASSWORD.match(text, end)):
        return Reading((), end)
    if value["string"]:
        return Reading(judged(Holds.PASSWORD, text, *unquoted(value)), value.end())
    # Oracle needs no quotes, but "identified by" is also English.
    is_sql = _ACCOUNT.search(text, max(0, start - _MAX_ACCOUNT_LENGTH), start)
    return Reading(judged(Holds.PASSWORD if is_sql else Holds.NOTHING, text, *value.span()), value.end())


def _read_list(text: str, position: int) -> tuple[list[list[re.Match[str]]], int]:
    """The tokens of each item, up to the bracket that closes the list or the end of the statement."""
    items: list[list[re.Match[str]]] = [[]]
    depth = 1
    while token := _TOKEN.match(text, position):
        position, mark = token.end(), token["mark"]
        if not (depth := depth + (mark == "(") - (mark == ")")):
            break
        if mark == "," and depth == 1:
            items.append([])
        else:
            items[-1].append(token)
    return items, position


def _literals(holds: Holds, text: str, item: list[re.Match[str]]) -> Iterator[Secret]:
    """Also those inside a call, as in `md5('...')`, but not the options in `crypt(?, gen_salt('bf'))`."""
    is_past_first = False
    for token in item:
        is_past_first |= token["mark"] == ","
        if is_past_first and token["mark"] == "(":
            break
        if token.lastgroup == "string":
            yield from judged(holds, text, *unquoted(token, "string"))
        elif token.lastgroup == "number":
            yield from judged(holds, text, *token.span("number"))


def sql_readers(names: Names) -> list[Reader]:
    insert = (
        r"\b(?:insert|replace|upsert)(?:\s+(?:ignore|or\s+\w+))?(?:\s+into)?(?:\s+[\w.`\"\[\]]+(?:\s+as\s+\w+)?)?\s*\("
    )
    account = r"\bidentified\s+(?:with\s+\w+\s+)?(?:by|as)\s+(?:password\s+)?"
    return [
        Reader(rf"(?i:{insert}|\bset\s*\()|\bKey \(", _read_rows),
        Reader(rf"\w*{names.stems}\w*[`\"\]]?\s+(?i:(?:not\s+)?in)\s*\(", _read_any_of),
        Reader(rf"'[^'\s]+' ?= ?[\w.]*{names.stems}\w*", _read_compared),
        Reader(rf"(?i:{account}|\bset\s+password\s+for\s+\S+\s*=\s*(?:password\()?)", _read_password),
    ]
