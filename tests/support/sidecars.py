"""The bundled agents under test, behind a real gateway."""

import os
from contextlib import asynccontextmanager, contextmanager

import trio

from jaeger_ai_gateway.parsing.addresses import Address
from jaeger_ai_gateway.sidecar.server import serve_acp
from jaeger_ai_gateway.wire.jsonrpc import Peer
from jaeger_ai_gateway.wire.websocket import dial_websocket
from tests.support.gateway import COMMAND, running_gateway
from tests.support.programs import free_port, running


@asynccontextmanager
async def serving_agent(agent, secret=""):
    """Yields the URL of anything that has `converse`."""
    async with trio.open_nursery() as nursery:
        yield await nursery.start(serve_acp, agent.converse, Address("127.0.0.1", 0), secret)
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def gateway_with(agent, **settings):
    async with serving_agent(agent) as url, running_gateway(ai={"agent_url": url}, **settings) as gateway:
        yield gateway


class AcpClient:
    """For what the gateway never sends."""

    def __init__(self, frames):
        self.frames = frames
        self.peer = Peer(frames, self)
        self.session = {}
        self.updates = []

    async def open_session(self, servers=(), **fields):
        await self.peer.request("initialize", {"protocolVersion": 1})
        self.session = await self.peer.request("session/new", {"cwd": "/", "mcpServers": list(servers), **fields})

    async def prompt(self, text):
        return await self.peer.request("session/prompt", {**self.session, "prompt": [{"type": "text", "text": text}]})

    async def on_notification(self, method, params):
        self.updates.append(params["update"])


@asynccontextmanager
async def acp_client(url, headers=None):
    async with dial_websocket(url, headers or {}, None) as frames, trio.open_nursery() as nursery:
        client = AcpClient(frames)
        nursery.start_soon(client.peer.run)
        yield client
        nursery.cancel_scope.cancel()


@contextmanager
def sidecar_process(*flags, env=None):
    """`sidecar` as its own process, with no variables but PATH and `env`. Adds `url` to what `running` yields."""
    port = free_port()
    command = [COMMAND, "sidecar", "--listen", f"127.0.0.1:{port}", *flags]
    with running(command, port, env={"PATH": os.environ["PATH"], **(env or {})}) as process:
        process.url = f"ws://127.0.0.1:{port}"
        try:
            yield process
        finally:
            process.terminate()  # So that it reaps its agents.
            process.wait(30)


def results_of(events):
    return [event["content"] for event in events if event["type"] == "TOOL_CALL_RESULT"]


def ui_tool(name, **properties):
    return {"name": name, "description": f"{name}.", "parameters": {"type": "object", "properties": properties}}
