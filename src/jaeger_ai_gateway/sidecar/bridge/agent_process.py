"""One run of the agent: a process in an empty folder, greeted and ready for requests."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import attrs
import structlog
import trio

from jaeger_ai_gateway import __version__
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import without_echoes
from jaeger_ai_gateway.sidecar.bridge.child import Child, running_child
from jaeger_ai_gateway.sidecar.bridge.presets import Launch, Program
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.requests import McpServer
from jaeger_ai_gateway.wire.jsonrpc import ConnectionLost, Handler, Peer, RpcError
from jaeger_ai_gateway.wire.websocket import ACP_VERSION

_AUTHENTICATION_REQUIRED = -32000
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_HELLO = {
    "protocolVersion": ACP_VERSION,
    "clientCapabilities": {},
    "clientInfo": {"name": "jaeger-ai-gateway", "version": __version__},
}

_log = structlog.get_logger()


@attrs.frozen
class AgentProcess:
    launch: Launch
    folder: Path
    peer: Peer
    _child: Child
    _servers: Sequence[McpServer]

    async def initialize(self) -> JsonObject:
        return await self.request("initialize", _HELLO)

    async def request(self, method: str, params: JsonObject) -> JsonObject:
        """Raises `RpcError`: the agent's own, or an `AgentError` if it has gone."""
        try:
            reply = await self.peer.request(method, params)
        except ConnectionLost as lost:
            self.log_errors(str(lost))
            raise AgentError(f"The agent's program ended: {lost}. The sidecar's log has its last words.") from None
        except RpcError as error:
            if error.code == _AUTHENTICATION_REQUIRED:
                advice = "Give the sidecar the agent's API key, or log the agent in as the sidecar's user."
                raise AgentError(f"{str(error).rstrip('.')}. {advice}") from None
            raise
        return reply if isinstance(reply, dict) else {}

    def log_errors(self, reason: str) -> None:
        hidden = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
        for server in self._servers:
            hidden += server.url, *(header.value for header in server.headers)
        _log.warning("the agent failed", reason=reason, stderr=without_echoes(self._child.last_errors, hidden))


@asynccontextmanager
async def running_agent(
    program: Program, servers: Sequence[McpServer], handler: Handler
) -> AsyncIterator[AgentProcess]:
    """Nothing is left of the process or its folder afterwards."""
    with tempfile.TemporaryDirectory(prefix="jaeger-ai-agent-", ignore_cleanup_errors=True) as root:
        (folder := Path(root, "turn")).mkdir()
        launch = program.launch(Path(root), [server.name for server in servers])
        async with running_child(launch.command, folder, launch.environment) as child, trio.open_nursery() as nursery:
            peer = Peer(child, handler)
            nursery.start_soon(peer.run)
            yield AgentProcess(launch, folder, peer, child, servers)
            nursery.cancel_scope.cancel()
