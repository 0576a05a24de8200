"""What the sidecars read from ACP requests. Everything else in them is dropped."""

from typing import TypeVar

import msgspec

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.wire.jsonrpc import INVALID_PARAMS, RpcError

GATEWAY_SERVER = "jaeger"

_Parsed = TypeVar("_Parsed")


class Header(msgspec.Struct):
    name: str
    value: str


class McpServer(msgspec.Struct):
    name: str
    type: str = "stdio"
    url: str = ""
    headers: list[Header] = []


class _Block(msgspec.Struct):
    text: str = ""


def http_servers(new_session: JsonObject) -> list[McpServer]:
    """A stdio server is a command to run, which no client gets to choose."""
    return [server for server in _field(new_session, "mcpServers", list[McpServer]) if server.type == "http"]


def prompt_texts(prompt: JsonObject) -> list[str]:
    """There is at least one. Only text is taken, since a link would have an agent read a file."""
    if texts := [block.text for block in _field(prompt, "prompt", list[_Block]) if block.text.strip()]:
        return texts
    raise RpcError(INVALID_PARAMS, "prompt: there is no text")


def _field(params: JsonObject, name: str, kind: type[_Parsed]) -> _Parsed:
    try:
        return msgspec.convert(params.get(name), kind)
    except msgspec.ValidationError as error:
        raise RpcError(INVALID_PARAMS, f"{name}: {error}") from error
