"""The client's end of one session, as an agent in this process talks to it."""

from uuid import uuid4

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.wire.jsonrpc import Peer, RpcError

_PERMISSION_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


class Chat:
    def __init__(self, peer: Peer, session_id: str) -> None:
        self._peer = peer
        self._session = {"sessionId": session_id}

    async def say(self, text: str) -> None:
        await self.update("agent_message_chunk", {"content": {"type": "text", "text": text}})

    async def notice(self, text: str) -> None:
        """The sidecar's own words, in a message apart. Not a thought: most clients fold those away or show none."""
        content = {"type": "text", "text": f"*{text}*\n\n"}
        await self.update("agent_message_chunk", {"content": content, "messageId": str(uuid4())})

    async def think(self, text: str) -> None:
        await self.update("agent_thought_chunk", {"content": {"type": "text", "text": text}})

    async def update(self, kind: str, fields: JsonObject) -> None:
        await self._peer.notify("session/update", {**self._session, "update": {"sessionUpdate": kind, **fields}})

    async def permits(self, call: JsonObject) -> bool:
        question = {**self._session, "toolCall": call, "options": _PERMISSION_OPTIONS}
        try:
            answer = await self._peer.request("session/request_permission", question)
        except RpcError:
            return False
        match answer:
            case {"outcome": {"outcome": "selected", "optionId": "allow"}}:
                return True
        return False
