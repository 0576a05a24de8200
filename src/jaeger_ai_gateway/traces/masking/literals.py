"""JSON, and the same values as Python and Ruby print them.

A JSON library will not do: in spans, a document is often cut off or lies inside a log line, and the places of its
values are needed. This parser takes as much as is well formed, and leaves the rest to the other readers.
"""

import re
from collections.abc import Callable, Iterator

import attrs

from jaeger_ai_gateway.parsing.text import MASK
from jaeger_ai_gateway.traces.masking.commands import secret_arguments
from jaeger_ai_gateway.traces.masking.escapes import BACKSLASHES
from jaeger_ai_gateway.traces.masking.names import MAX_NAME_LENGTH, Holds, Names
from jaeger_ai_gateway.traces.masking.reader import QUOTED, Secret, judged, unquoted
from jaeger_ai_gateway.traces.masking.values import is_secret

# After a name, a square bracket is an index, as in `form["password"] = ...`.
LITERAL_CUE = r"""(?:^|[^\w\])])(\[)\s*(?:[\d.-]+,\s*)*["']|([{(])\s*["']"""

_TOKEN = re.compile(
    rf"\s*+(?:(?P<open>[\[{{(])|(?P<close>[\]}})]),?"
    rf"|(?:[bu]?(?P<string>{QUOTED})|(?P<number>-?\d[\d.eE+-]*+)|true|false|null|True|False|None)"
    rf"\s*+(?:(?P<key>:|=>)|,|(?=[\]}})])|\Z))"
)
# Members that give a name to the member `value` beside them, as in a container's `env`.
_LABELS = frozenset(("name", "key", "header", "field", "parameterkey"))
_VALUES = frozenset(("value", "values", "val", "parametervalue"))


@attrs.define
class Node:
    start: int  # For a string, these enclose its content.
    end: int
    key: "Node | None" = None
    items: "list[Node] | None" = None  # Of an object or a list.
    is_string: bool = False


def parse_literal(text: str, start: int) -> Node:
    """`start` is at an opening bracket. A key whose value is not well formed is left out of the result."""
    root = Node(start, start + 1, items=[])
    stack, key = [root], None
    position = end = start + 1
    while stack and (token := _TOKEN.match(text, position)):
        position = token.end()
        if token["close"]:
            end = stack.pop().end = token.end("close")
            continue
        if token["open"]:
            node = Node(token.start("open"), position, key, [])
        elif token.start("string") >= 0:
            node = Node(*unquoted(token, "string"), key, is_string=True)
        else:
            node = Node(*token.span("number"), key) if token["number"] else Node(position, position, key)
        if token["key"]:
            if key:
                break
            key, end = node, token.start()
            continue
        siblings, key = stack[-1].items, None
        assert siblings is not None
        siblings.append(node)
        if node.items is None:
            end = position
        else:
            stack.append(node)
    for unclosed in stack:
        unclosed.end = end
    return root


@attrs.frozen
class LiteralSearch:
    _text: str
    _names: Names
    _has_cue: Callable[[int, int], bool]  # Asked about ranges in the order in which they start.
    _find_in_string: Callable[[int, int], list[Secret]]

    def secrets(self, root: Node) -> Iterator[Secret]:
        """A node's name is its dotted path, so it is judged just as an attribute's key is."""
        waiting = [(root, "")]  # Not recursion, since any depth must do.
        while waiting:
            node, name = waiting.pop()
            holds = self._names.holds[name]
            if node.items is not None:
                if holds or self._has_cue(node.start, node.end):
                    yield from self._by_position(node.items)
                    waiting += reversed(list(self._named(node.items, name)))
            elif (
                holds
                and node.start < node.end
                and is_secret(holds, BACKSLASHES.plain(self._text[node.start : node.end]))
            ):
                yield Secret(node.start, node.end, MASK if node.is_string else f'"{MASK}"')
            elif node.is_string and self._has_cue(node.start, node.end):
                yield from self._find_in_string(node.start, node.end)

    def _named(self, items: list[Node], name: str) -> Iterator[tuple[Node, str]]:
        keys = [self._as_name(item.key) if item.key else "" for item in items]
        label = next((self._as_name(item) for key, item in zip(keys, items, strict=True) if key.lower() in _LABELS), "")
        for key, item in zip(keys, items, strict=True):
            if item.key:
                yield item.key, ""
            part = label if label and key.lower() in _VALUES else key
            yield item, f"{name}.{part}"[-MAX_NAME_LENGTH:] if part else name

    def _by_position(self, items: list[Node]) -> Iterator[Secret]:
        """In a list, one string may say what the next is: a flag in a command, or a header's name in a pair."""
        if words := [(item.start, item.end) for item in items if item.is_string and not item.key]:
            yield from secret_arguments(self._text, words, self._names)
        if len(words) == len(items) == 2:
            # It may also be a list of two names.
            yield from judged(min(self._names.holds[self._as_name(items[0])], Holds.MAYBE), self._text, *words[1])

    def _as_name(self, node: Node) -> str:
        written = self._text[max(node.start, node.end - MAX_NAME_LENGTH) : node.end] if node.is_string else ""
        return BACKSLASHES.plain(written) if "\\" in written else written
