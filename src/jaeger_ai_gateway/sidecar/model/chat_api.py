"""The chat completions API, which nearly every server offers. No I/O.

Servers differ in how they stream calls. OpenAI numbers the fragments. Gemini leaves the number out or repeats 0,
may give no id, ends with `stop` all the same, and adds a thought signature in `extra_content` that it wants back.
"""

import secrets
from typing import Any

import attrs
import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, to_json
from jaeger_ai_gateway.sidecar.model.reply import Call, Reply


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


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(msgspec.Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


@attrs.define
class _StreamedCall:
    call: Call
    index: int | None  # These two are the server's, and may be missing or repeated.
    id: str | None
    extra_content: Any = None


class ChatReply(Reply):
    path = "/chat/completions"

    def __init__(self) -> None:
        super().__init__()
        self._streamed: list[_StreamedCall] = []
        self._parts = {"content": self._text, "reasoning_content": [], "reasoning": []}
        self._extra_content: Any = None

    @staticmethod
    def request(messages: list[JsonObject], functions: list[JsonObject]) -> JsonObject:
        tools = [{"type": "function", "function": function} for function in functions]
        return {"messages": messages, "stream_options": {"include_usage": True}, **({"tools": tools} if tools else {})}

    def add(self, event: object) -> tuple[str, str]:
        try:
            chunk = msgspec.convert(event, _Chunk)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"is not a chat completion: {error}") from error
        self.model = chunk.model or self.model
        if chunk.usage:
            self.input_tokens, self.output_tokens = chunk.usage.prompt_tokens or 0, chunk.usage.completion_tokens or 0
        choice = chunk.choices[0] if chunk.choices else _Choice()
        self.finish_reason = choice.finish_reason or self.finish_reason
        delta = choice.delta or _Delta()
        self._extra_content = delta.extra_content or self._extra_content
        for fragment in delta.tool_calls or ():
            self._add_fragment(fragment)
        text, reasoning = delta.content or delta.refusal or "", delta.reasoning_content or delta.reasoning or ""
        self._append(self._text, text)
        self._append(self._parts["reasoning_content" if delta.reasoning_content else "reasoning"], reasoning)
        return reasoning, text

    def as_sent_back(self) -> JsonObject:
        """Reasoning goes back in the field that it came in: some servers insist on it between tool calls."""
        texts = {field: text for field, parts in self._parts.items() if (text := "".join(parts)).strip()}
        calls = [
            {"id": each.call.id, "type": "function", "function": each.call.as_sent_back(), **_extra(each.extra_content)}
            for each in self._streamed
        ]
        return {"role": "assistant", **texts, "tool_calls": calls, **_extra(self._extra_content)}

    def _add_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        streamed = next((each for each in reversed(self._streamed) if _continues(each, fragment, function)), None)
        if streamed is None:
            is_usable = fragment.id and all(each.id != fragment.id for each in self.calls)
            self._add_call(
                call := Call(id=fragment.id if fragment.id and is_usable else f"call_{secrets.token_hex(8)}")
            )
            self._streamed.append(streamed := _StreamedCall(call, fragment.index, fragment.id))
        streamed.call.name = streamed.call.name or function.name or ""
        streamed.extra_content = fragment.extra_content or streamed.extra_content
        arguments = function.arguments or ""
        self._append(streamed.call.fragments, arguments if isinstance(arguments, str) else to_json(arguments))


def _continues(streamed: _StreamedCall, fragment: _Fragment, function: _Function) -> bool:
    if fragment.index not in (None, streamed.index):
        return False
    # Without an id, a second name is the only sign of a second call.
    return fragment.id == streamed.id if fragment.id else not (function.name and streamed.call.name)


def _extra(extra_content: object) -> JsonObject:
    return {"extra_content": extra_content} if extra_content else {}
