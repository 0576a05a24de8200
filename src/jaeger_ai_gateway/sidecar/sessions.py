"""The agent's side of ACP, for an agent that answers in this process."""

import secrets
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import attrs
import structlog
import trio
from opentelemetry.trace import SpanKind

from jaeger_ai_gateway import __version__
from jaeger_ai_gateway.observability.spans import current_trace_id, incoming_context, own_span
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.chat import Chat
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.requests import McpServer, http_servers, prompt_texts
from jaeger_ai_gateway.sidecar.toolbox import Toolbox, open_toolbox
from jaeger_ai_gateway.wire.failures import first_error
from jaeger_ai_gateway.wire.jsonrpc import INVALID_PARAMS, ConnectionLost, Frames, MethodNotFound, Peer, RpcError
from jaeger_ai_gateway.wire.websocket import ACP_VERSION

_MAX_SESSIONS = 64  # On one connection. The gateway opens one.

_log = structlog.get_logger()


class LocalAgent(NamedTuple):
    name: str
    # Takes the prompt's texts, of which the last is the question. Returns the prompt's reply, or raises `AgentError`.
    answer: Callable[[list[str], Toolbox, Chat], Awaitable[JsonObject]]

    async def converse(self, frames: Frames) -> None:
        await _Sessions(self, frames).peer.run()


@attrs.define
class _Session:
    servers: list[McpServer]
    prompting: trio.CancelScope | None = None

    def cancel(self) -> None:
        if self.prompting:
            self.prompting.cancel()


class _Sessions:
    def __init__(self, agent: LocalAgent, frames: Frames) -> None:
        self._agent = agent
        self._open: dict[str, _Session] = {}
        self.peer = Peer(frames, self)

    async def on_request(self, method: str, params: JsonObject) -> object:
        session_id = str(params.get("sessionId"))
        match method:
            case "initialize":
                return {
                    "protocolVersion": ACP_VERSION,
                    "agentCapabilities": {"mcpCapabilities": {"http": True}, "sessionCapabilities": {"close": {}}},
                    "agentInfo": {"name": self._agent.name, "version": __version__},
                }
            case "session/new":
                if len(self._open) >= _MAX_SESSIONS:
                    raise RpcError(INVALID_PARAMS, f"this connection has {_MAX_SESSIONS} sessions open; close one")
                session_id = secrets.token_hex(8)
                self._open[session_id] = _Session(http_servers(params))
                return {"sessionId": session_id}
            case "session/prompt" | "session/close" if session_id not in self._open:
                raise RpcError(INVALID_PARAMS, "sessionId: there is no such session")
            case "session/prompt":
                return await self._prompt(self._open[session_id], Chat(self.peer, session_id), params)
            case "session/close":
                self._open.pop(session_id).cancel()
                return {}
        raise MethodNotFound

    async def on_notification(self, method: str, params: JsonObject) -> None:
        if method == "session/cancel" and (session := self._open.get(str(params.get("sessionId")))):
            session.cancel()

    async def _prompt(self, session: _Session, chat: Chat, params: JsonObject) -> JsonObject:
        if session.prompting:
            raise RpcError(INVALID_PARAMS, "this session is still answering a prompt")
        texts, meta = prompt_texts(params), params.get("_meta")
        parent = incoming_context(meta if isinstance(meta, dict) else None)
        described = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": self._agent.name}
        session.prompting = trio.CancelScope()
        with own_span(f"invoke_agent {self._agent.name}", SpanKind.SERVER, described, parent):
            try:
                with session.prompting:
                    async with open_toolbox(session.servers, chat) as toolbox:
                        return await self._agent.answer(texts, toolbox, chat)
                return {"stopReason": "cancelled"}
            except Exception as error:
                raise _explained(first_error(error)) from error
            finally:
                session.prompting = None


def _explained(error: BaseException) -> Exception:
    if isinstance(error, AgentError):
        _log.warning("turn failed", reason=str(error), trace_id=current_trace_id())
    if isinstance(error, AgentError | ConnectionLost):
        return error
    _log.error("turn failed", exc_info=error, trace_id=current_trace_id())
    return AgentError("The sidecar failed during this turn; its log has the cause.")
