"""A chat request: AG-UI's `RunAgentInput`, as far as the gateway reads it."""

import secrets
from typing import Annotated, Any, ClassVar

import attrs

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Form, text_form
from jaeger_ai_gateway.parsing.json import parse_json, to_json
from jaeger_ai_gateway.parsing.structuring import structure

_MAX_NAME_LENGTH = 128


def _name(text: str) -> str:
    if not text.strip():
        raise InvalidInput("must not be blank")
    if len(text) > _MAX_NAME_LENGTH or not text.isprintable():
        raise InvalidInput(f"must be at most {_MAX_NAME_LENGTH} printable characters")
    return text.strip()


def _new_id() -> str:
    return secrets.token_hex(8)


def _as_text(content: object) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts) if all(isinstance(part, dict) and "type" in part for part in parts):
            return "\n".join(_as_text(part) if part["type"] == "text" else "[an attachment]" for part in parts)
    return to_json(content)


Id = Annotated[str, text_form(lambda text: _name(text) if text else _new_id())]
Text = Annotated[str, Form(_as_text)]


class _Lenient:
    """The protocol grows, and each client adds fields of its own."""

    ignores_unknown_keys: ClassVar = True


@attrs.frozen(kw_only=True)
class Function(_Lenient):
    name: str = ""
    arguments: Text = ""


@attrs.frozen(kw_only=True)
class PastCall(_Lenient):
    id: str = ""
    function: Function = Function()


@attrs.frozen(kw_only=True)
class Message(_Lenient):
    role: str
    content: Text = ""
    toolCalls: tuple[PastCall, ...] = ()
    toolCallId: str = ""
    error: Text = ""


@attrs.frozen(kw_only=True)
class ContextEntry(_Lenient):
    description: str = ""
    value: Text = ""


@attrs.frozen(kw_only=True)
class UiToolDeclaration(_Lenient):
    name: Annotated[str, text_form(_name)]
    description: Text = ""
    parameters: Any = None


@attrs.frozen(kw_only=True)
class ClientAbilities(_Lenient):
    """`forwardedProps.jaeger`: what this client can answer at `/api/ai/tool-result`."""

    resultTools: tuple[str, ...] = ()
    approvals: bool = False


@attrs.frozen(kw_only=True)
class ForwardedProps(_Lenient):
    jaeger: ClientAbilities = ClientAbilities()


@attrs.frozen(kw_only=True)
class ChatRequest(_Lenient):
    threadId: Id = attrs.field(factory=_new_id)
    runId: Id = attrs.field(factory=_new_id)
    messages: tuple[Message, ...]
    context: tuple[ContextEntry, ...] = ()
    tools: tuple[UiToolDeclaration, ...] = ()
    forwardedProps: Annotated[
        ForwardedProps, Form(lambda value: structure(value if isinstance(value, dict) else {}, ForwardedProps))
    ] = ForwardedProps()

    def __attrs_post_init__(self) -> None:
        if not any(each.role == "tool" or (each.role == "user" and each.content.strip()) for each in self.messages):
            raise InvalidInput("messages: there is no user message with text")


def parse_chat_request(body: bytes, max_ui_tools: int) -> ChatRequest:
    request = structure(parse_json(body), ChatRequest)
    if len(request.tools) > max_ui_tools:
        raise InvalidInput(f"tools: more than {max_ui_tools} UI tools (limits.ui_tools_per_turn)")
    return request
