"""A tool call of a handshake revision, served in its request's own task.

For each such request the SDK's manager sets up a transport, four streams and three tasks, which takes as long as all
else in a small call. A call that needs no stream goes to the SDK's driver for a single exchange instead.
"""

from collections.abc import Mapping
from typing import Any

import anyio
import attrs
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import modern_error_data, serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import DEFAULT_NEGOTIATED_VERSION, ProgressToken, RequestId
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.web.exchange import json_response, sends_json


def is_single_exchange(request: Request, call: JsonObject) -> bool:
    """Only what is plainly in order. The manager has the right refusal for all else."""
    accepts_json, _ = check_accept_headers(request)
    is_well_sent = request.method == "POST" and sends_json(request) and accepts_json
    return is_well_sent and _revision(request) in HANDSHAKE_PROTOCOL_VERSIONS and type(call.get("id")) in (int, str)


async def answer_call(
    server: Server[Any], request: Request, call: JsonObject, scope: Scope, receive: Receive, send: Send
) -> None:
    channel = _NoChannel(call["id"], ServerMessageMetadata(request_context=request))
    connection = Connection.from_envelope(_revision(request), None, None)
    try:
        result = await serve_one(
            server, channel, call["method"], call["params"], connection=connection, lifespan_state={}
        )
        outcome = {"result": result}
    except Exception as error:
        outcome = {"error": modern_error_data(error).model_dump(exclude_none=True)}
    await json_response({"jsonrpc": "2.0", "id": call["id"], **outcome})(scope, receive, send)


def _revision(request: Request) -> str:
    return request.headers.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)


@attrs.frozen
class _NoChannel:
    """The SDK's `DispatchContext` for a request whose one reply is all that its client gets."""

    request_id: RequestId
    message_metadata: ServerMessageMetadata
    cancel_requested: anyio.Event = attrs.field(factory=anyio.Event)
    transport: TransportContext = TransportContext(kind="streamable-http", can_send_request=False)
    progress_token: ProgressToken | None = None
    can_send_request: bool = False

    async def send_raw_request(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> JsonObject:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> None:
        pass

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        pass
