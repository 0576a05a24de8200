"""Passes one turn between the gateway and a process of the agent. Only what a turn needs gets through."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import attrs
import msgspec
import trio
from opentelemetry import propagate

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.bridge.agent_process import AgentProcess, running_agent
from jaeger_ai_gateway.sidecar.bridge.presets import Program
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.instructions import instructions
from jaeger_ai_gateway.sidecar.requests import McpServer, http_servers, prompt_texts
from jaeger_ai_gateway.wire.failures import first_error
from jaeger_ai_gateway.wire.jsonrpc import INVALID_PARAMS, ConnectionLost, Frames, MethodNotFound, Peer, RpcError
from jaeger_ai_gateway.wire.websocket import ACP_VERSION

DEFAULT_MAX_PROCESSES = 4
START_SECONDS = 120.0  # A first `npx` downloads the agent.
QUEUE_SECONDS = 30.0


@attrs.frozen
class Bridge:
    program: Program
    greeting: JsonObject  # The answer to `initialize`, kept so that a health probe starts no process.
    slots: trio.CapacityLimiter

    async def converse(self, frames: Frames) -> None:
        async with trio.open_nursery() as nursery:
            await _FromGateway(self, frames, nursery).peer.run()
            nursery.cancel_scope.cancel()


async def open_bridge(program: Program, max_processes: int = DEFAULT_MAX_PROCESSES) -> Bridge:
    """Runs the agent once, to learn what it is. Raises `InvalidInput` if it does not speak ACP."""
    try:
        async with running_agent(program, [], _FromAgent(None)) as agent:
            with trio.move_on_after(START_SECONDS):
                return Bridge(program, _greeting(await agent.initialize()), trio.CapacityLimiter(max_processes))
            agent.log_errors(reason := f"it did not answer ACP's initialize within {START_SECONDS:g}s")
            raise ConnectionLost(reason)
    except* (ConnectionLost, RpcError) as errors:
        raise InvalidInput(f"--exec: {program.command[0]}: {first_error(errors)}") from errors


def _greeting(reply: JsonObject) -> JsonObject:
    """Without the capabilities that need a process to outlive its turn."""
    match reply:
        case {"agentCapabilities": {"mcpCapabilities": {"http": True}}}:
            takes_http = True
        case _:
            takes_http = False
    if reply.get("protocolVersion") != ACP_VERSION:
        raise ConnectionLost(f"it does not speak version {ACP_VERSION} of ACP")
    about = {"agentInfo": reply["agentInfo"]} if reply.get("agentInfo") else {}
    return {"protocolVersion": ACP_VERSION, "agentCapabilities": {"mcpCapabilities": {"http": takes_http}}, **about}


class _FromGateway:
    def __init__(self, bridge: Bridge, frames: Frames, nursery: trio.Nursery) -> None:
        self._bridge = bridge
        self._nursery = nursery
        self._has_session = False
        self._agent: AgentProcess | None = None
        self.peer = Peer(frames, self)

    async def on_request(self, method: str, params: JsonObject) -> object:
        match method:
            case "initialize":
                return self._bridge.greeting
            case "session/new" if not self._has_session:
                self._has_session = True
                return await self._open_session(http_servers(params), _trace_context(params))
            case "session/prompt" if self._agent:
                # Coming first, they also keep a question such as "/cart is slow" from being run as a command.
                blocks = [{"type": "text", "text": text} for text in (f"{instructions()}\n\n", *prompt_texts(params))]
                prompt = {"sessionId": params.get("sessionId"), "prompt": blocks, "_meta": _trace_context(params)}
                return await self._agent.request(method, prompt)
            case "session/new" | "session/prompt":
                raise RpcError(INVALID_PARAMS, "a connection has exactly one session")
        raise MethodNotFound

    async def on_notification(self, method: str, params: JsonObject) -> None:
        if method == "session/cancel" and self._agent:
            # An agent that has stopped reading must not keep this end from seeing the gateway leave.
            with suppress(ConnectionLost), trio.move_on_after(1):
                await self._agent.peer.notify(method, params)

    async def _open_session(self, servers: list[McpServer], meta: JsonObject) -> JsonObject:
        try:
            agent: AgentProcess = await self._nursery.start(self._keep_agent, servers)
        except* (ConnectionLost, AgentError) as errors:
            raise AgentError(f"The agent cannot run: {first_error(errors)}.") from errors
        with trio.move_on_after(START_SECONDS):
            await agent.initialize()
            asked = {"cwd": str(agent.folder), "mcpServers": msgspec.to_builtins(servers)}
            opened = await agent.request("session/new", {**asked, "_meta": meta | agent.launch.session_meta})
            session = {"sessionId": opened.get("sessionId")}
            if agent.launch.mode:
                await agent.request("session/set_mode", {**session, "modeId": agent.launch.mode})
            self._agent = agent
            return session
        agent.log_errors("no session in time")
        raise AgentError(f"The agent opened no session within {START_SECONDS:g}s. The sidecar's log may say why.")

    async def _keep_agent(self, servers: list[McpServer], task_status: trio.TaskStatus[AgentProcess]) -> None:
        async with (
            _slot(self._bridge.slots),
            running_agent(self._bridge.program, servers, _FromAgent(self.peer)) as agent,
        ):
            task_status.started(agent)
            await trio.sleep_forever()


@attrs.frozen
class _FromAgent:
    _gateway: Peer | None

    async def on_request(self, method: str, params: JsonObject) -> object:
        if method == "session/request_permission" and self._gateway:
            return await self._gateway.request(method, params)
        raise MethodNotFound

    async def on_notification(self, method: str, params: JsonObject) -> None:
        if method == "session/update" and self._gateway:
            with suppress(ConnectionLost):
                await self._gateway.notify(method, params)


@asynccontextmanager
async def _slot(slots: trio.CapacityLimiter) -> AsyncIterator[None]:
    with trio.move_on_after(QUEUE_SECONDS) as waiting:
        await slots.acquire()
    if waiting.cancelled_caught:
        raise AgentError(f"all {slots.total_tokens} of its processes are busy (--max-processes); ask again shortly")
    try:
        yield
    finally:
        slots.release()


def _trace_context(params: JsonObject) -> JsonObject:
    """The rest of `_meta` could hold an agent's options, and turn its shell back on."""
    meta, keys = params.get("_meta"), propagate.get_global_textmap().fields
    return {key: meta[key] for key in keys if key in meta} if isinstance(meta, dict) else {}
