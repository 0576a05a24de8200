"""Puts a streamed reply together. No I/O.

Servers differ in how they stream calls. OpenAI numbers the fragments. Gemini leaves the number out or repeats 0,
may give no id, ends with `stop` all the same, and adds a thought signature in `extra_content` that it wants back.
"""

import secrets
from typing import Any

import attrs
import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, parse_json, to_json

MAX_REPLY_LENGTH = 4 * 1024 * 1024  # Characters. The longest replies that providers allow are an eighth of that.
MAX_CALLS = 128


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | JsonObject | None = None


class _Fragment(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None  # llama.cpp, DeepSeek
    reasoning: str | None = None  # Ollama, vLLM
    tool_calls: list[_Fragment] | None = None
    extra_content: Any = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(msgspec.Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: Usage | None = None


@attrs.define
class Call:
    name: str = ""
    id: str = ""
    extra_content: Any = None
    streamed_as: tuple[int | None, str | None] = (None, None)  # The server's index and id.
    fragments: list[str] = attrs.field(factory=list)

    @property
    def text(self) -> str:
        return "".join(self.fragments)

    def arguments(self) -> JsonObject:
        """Raises `InvalidInput`."""
        value = parse_json(self.text.strip() or "{}")
        if not isinstance(value, dict | None):
            raise InvalidInput("not a JSON object")
        return value or {}

    def as_sent_back(self) -> JsonObject:
        try:
            arguments = self.arguments()
        except InvalidInput:
            arguments = {}  # Servers parse the history, and would refuse it.
        function = {"name": self.name or "unnamed", "arguments": to_json(arguments)}
        return {"id": self.id, "type": "function", "function": function, **_extra(self.extra_content)}


class Reply:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.finish_reason = ""
        self.model = ""
        self.usage = Usage()
        self._parts: dict[str, list[str]] = {"content": [], "reasoning_content": [], "reasoning": []}
        self._extra_content: Any = None
        self._length = 0

    @property
    def text(self) -> str:
        return "".join(self._parts["content"])

    def add(self, chunk: object) -> tuple[str, str]:
        """Returns the new reasoning and the new text. Raises `InvalidInput`."""
        try:
            parsed = msgspec.convert(chunk, _Chunk)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"is not a chat completion: {error}") from error
        self.model, self.usage = parsed.model or self.model, parsed.usage or self.usage
        choice = parsed.choices[0] if parsed.choices else _Choice()
        self.finish_reason = choice.finish_reason or self.finish_reason
        delta = choice.delta or _Delta()
        self._extra_content = delta.extra_content or self._extra_content
        for fragment in delta.tool_calls or ():
            self._add_fragment(fragment)
        text, reasoning = delta.content or delta.refusal or "", delta.reasoning_content or delta.reasoning or ""
        self._append(self._parts["content"], text)
        self._append(self._parts["reasoning_content" if delta.reasoning_content else "reasoning"], reasoning)
        return reasoning, text

    def as_sent_back(self) -> JsonObject:
        """Reasoning goes back in the field that it came in: some servers insist on it between tool calls."""
        texts = {field: text for field, parts in self._parts.items() if (text := "".join(parts)).strip()}
        calls = [call.as_sent_back() for call in self.calls]
        return {"role": "assistant", **texts, "tool_calls": calls, **_extra(self._extra_content)}

    def _add_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        call = next((each for each in reversed(self.calls) if _continues(each, fragment, function)), None)
        if call is None:
            if len(self.calls) >= MAX_CALLS:
                raise InvalidInput(f"has more than {MAX_CALLS} tool calls")
            is_usable = fragment.id and all(each.id != fragment.id for each in self.calls)
            call_id = fragment.id if fragment.id and is_usable else f"call_{secrets.token_hex(8)}"
            self.calls.append(call := Call(id=call_id, streamed_as=(fragment.index, fragment.id)))
        call.name = call.name or function.name or ""
        call.extra_content = fragment.extra_content or call.extra_content
        arguments = function.arguments or ""
        self._append(call.fragments, arguments if isinstance(arguments, str) else to_json(arguments))

    def _append(self, parts: list[str], text: str) -> None:
        self._length += len(text)
        if self._length > MAX_REPLY_LENGTH:
            raise InvalidInput(f"is longer than {MAX_REPLY_LENGTH} characters")
        if text:
            parts.append(text)


def _continues(call: Call, fragment: _Fragment, function: _Function) -> bool:
    index, call_id = call.streamed_as
    if fragment.index not in (None, index):
        return False
    # Without an id, a second name is the only sign of a second call.
    return fragment.id == call_id if fragment.id else not (function.name and call.name)


def _extra(extra_content: object) -> JsonObject:
    return {"extra_content": extra_content} if extra_content else {}
