"""A scripted ACP agent on a real WebSocket. It stands in for the model, and for an agent's faults."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import httpx2
import trio
import trio_websocket

from jaeger_ai_gateway.wire.jsonrpc import Peer, RpcError
from jaeger_ai_gateway.wire.mcp_client import McpClient
from jaeger_ai_gateway.wire.websocket import MAX_FRAME_SIZE, WebSocketFrames

CAPABILITIES = {"mcpCapabilities": {"http": True}, "sessionCapabilities": {"close": {}}}


class Session:
    """What a script gets: one connection, as the agent sees it."""

    def __init__(self, agent, socket, headers):
        self.agent = agent
        self.socket = socket
        self.headers = headers
        self.peer = Peer(WebSocketFrames(socket), self)
        self.received = {}  # The parameters of each method.
        self.cancelled = trio.Event()
        self.closed = trio.Event()

    @property
    def prompt(self):
        return [block["text"] for block in self.received["session/prompt"]["prompt"]]

    @property
    def servers(self):
        return self.received["session/new"]["mcpServers"]

    def mcp(self, **headers):
        server = self.servers[0]
        announced = {header["name"]: header["value"] for header in server["headers"]}
        return McpClient(self.agent.http, server["url"], announced | headers)

    async def call(self, tool, **arguments):
        return await self.mcp().call_tool(tool, arguments)

    async def update(self, kind, **fields):
        await self.peer.notify("session/update", {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})

    async def say(self, text):
        await self.update("agent_message_chunk", content={"type": "text", "text": text})

    async def on_request(self, method, params):
        self.received[method] = params
        if method == "session/new":
            self.agent.sessions.append(self)
        if override := self.agent.overrides.get(method):
            return await override(self)
        match method:
            case "initialize":
                return {"protocolVersion": 1, "agentCapabilities": self.agent.capabilities}
            case "session/new":
                return {"sessionId": "s"}
            case "session/prompt":
                return await self.agent.script(self) or {"stopReason": "end_turn"}
            case "session/close":
                return {}
        raise RpcError(-32601, "Method not found")

    async def on_notification(self, method, params):
        self.received[method] = params
        if method == "session/cancel":
            self.cancelled.set()


@dataclass
class ScriptedAgent:
    script: object
    capabilities: dict
    overrides: dict  # Handlers by method, in place of the usual ones.
    http: httpx2.AsyncClient
    url: str = ""
    sessions: list = field(default_factory=list)
    open_connections: int = 0

    async def serve(self, request):
        session = Session(
            self, await request.accept(), {name.decode(): value.decode() for name, value in request.headers}
        )
        self.open_connections += 1
        try:
            await session.peer.run()
        finally:
            self.open_connections -= 1
            session.closed.set()


@asynccontextmanager
async def scripted_agent(script, *, capabilities=CAPABILITIES, overrides=None, port=0):
    """`script` is an async function of a `Session`, run for each prompt. It may return the prompt's reply."""
    limits = httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(timeout=120, limits=limits, trust_env=False) as http, trio.open_nursery() as nursery:
        agent = ScriptedAgent(script, capabilities, overrides or {}, http)
        server = await nursery.start(
            lambda task_status: trio_websocket.serve_websocket(
                agent.serve, "127.0.0.1", port, None, max_message_size=MAX_FRAME_SIZE, task_status=task_status
            )
        )
        agent.url = f"ws://127.0.0.1:{server.port}"
        yield agent
        nursery.cancel_scope.cancel()
