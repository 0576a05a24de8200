"""Sessions with one external server, pooled by tenant and subject."""

from collections import OrderedDict
from collections.abc import Callable, Mapping

import attrs
import trio

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.wire.jsonrpc import RpcError
from jaeger_ai_gateway.wire.mcp_client import HttpRefusal, McpClient

# Beyond this the least recently used is forgotten, and expires at the server.
_MAX_SESSIONS = 1000


@attrs.define
class _Session:
    client: McpClient | None = None
    opening: trio.Lock = attrs.field(factory=trio.Lock)


class SessionPool:
    def __init__(self, new_client: Callable[[Mapping[str, str]], McpClient]) -> None:
        self._new_client = new_client
        self._sessions: OrderedDict[object, _Session] = OrderedDict()

    async def client_for(self, caller: Caller, headers: Mapping[str, str]) -> McpClient:
        """A client of the handshake era whose session was alive a moment ago.

        A call is never sent twice, so an expired session has to be noticed before the call: by a ping.
        """
        key = caller.tenant, caller.identity
        session = self._sessions.setdefault(key, _Session())
        self._sessions.move_to_end(key)
        if len(self._sessions) > _MAX_SESSIONS:
            self._sessions.popitem(last=False)
        known = session.client
        if known and await _is_alive(known, headers):
            return known
        async with session.opening:
            if session.client is None or session.client is known:
                client = self._new_client(headers)
                await client.initialize()
                session.client = client
            return session.client

    async def close(self) -> None:
        async with trio.open_nursery() as nursery:
            for session in self._sessions.values():
                if session.client:
                    nursery.start_soon(session.client.close)


async def _is_alive(client: McpClient, headers: Mapping[str, str]) -> bool:
    if client.session_id is None:
        return True
    client.headers = headers
    try:
        await client.request("ping", {})
    except RpcError:
        pass  # It answered within the session.
    except HttpRefusal as refusal:
        if refusal.status not in (400, 404):
            raise
        return False
    return True
