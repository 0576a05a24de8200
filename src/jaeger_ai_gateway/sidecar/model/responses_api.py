"""OpenAI's Responses API, without its stored conversations. No I/O.

Text comes in deltas. Every item of the output then comes once more, whole, and all of them go back as they came: a
model keeps its reasoning between tool calls only through the encrypted items.
"""

from typing import Any

import msgspec

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, json_size
from jaeger_ai_gateway.sidecar.model.reply import Call, Reply, StreamedError


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Incomplete(msgspec.Struct):
    reason: str | None = None


class _Response(msgspec.Struct):
    model: str | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    error: JsonObject | None = None
    usage: _Usage | None = None


class _Event(msgspec.Struct):
    type: str
    delta: Any = None
    item: JsonObject | None = None
    response: _Response | None = None
    code: str | None = None
    message: str | None = None


class _FunctionCall(msgspec.Struct):
    call_id: str
    name: str
    arguments: str = ""


class ResponsesReply(Reply):
    path = "/responses"

    def __init__(self) -> None:
        super().__init__()
        self._items: list[JsonObject] = []

    @staticmethod
    def request(messages: list[JsonObject], functions: list[JsonObject]) -> JsonObject:
        system, *rest = messages
        # Left to itself, the API makes a schema strict, and the model then has to fill in every optional argument.
        tools = [{"type": "function", "parameters": None, "strict": False, **function} for function in functions]
        return {
            "instructions": system["content"],
            "input": [item for message in rest for item in _as_items(message)],
            "store": False,  # Otherwise the provider keeps the spans for a month.
            "include": ["reasoning.encrypted_content"],
            **({"tools": tools} if tools else {}),
        }

    def add(self, event: object) -> tuple[str, str]:
        try:
            return self._add(msgspec.convert(event, _Event))
        except msgspec.ValidationError as error:
            raise InvalidInput(f"is not an event of the Responses API: {error}") from error

    def as_sent_back(self) -> JsonObject:
        return {"role": "assistant", "items": self._items}

    def _add(self, event: _Event) -> tuple[str, str]:
        match event.type.removeprefix("response."), event:
            case "output_text.delta" | "refusal.delta", _Event(delta=str(text)):
                self._append(self._text, text)
                return "", text
            case "reasoning_text.delta" | "reasoning_summary_text.delta", _Event(delta=str(reasoning)):
                self._count(len(reasoning))
                return reasoning, ""
            case "output_item.done", _Event(item=dict(item)):
                self._add_item(item)
            case "completed" | "incomplete" | "failed" as status, _Event(response=_Response() as response):
                self._end(response.status or status, response)
            case "error", _:
                raise StreamedError({"code": event.code, "message": event.message})
        return "", ""

    def _add_item(self, item: JsonObject) -> None:
        self._count(json_size(item))
        if item.get("type") == "function_call":
            asked = msgspec.convert(item, _FunctionCall)
            self._add_call(call := Call(asked.name, asked.call_id, [asked.arguments]))
            item = item | call.as_sent_back()
        self._items.append(item)

    def _end(self, status: str, response: _Response) -> None:
        if response.error:
            raise StreamedError(response.error)
        usage = response.usage or _Usage()
        self.model = response.model or ""
        self.input_tokens, self.output_tokens = usage.input_tokens or 0, usage.output_tokens or 0
        self.finish_reason = (response.incomplete_details or _Incomplete()).reason or status


def _as_items(message: JsonObject) -> list[JsonObject]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    return message["items"] if message["role"] == "assistant" else [message]
