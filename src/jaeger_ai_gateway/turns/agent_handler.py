"""What the agent sends during a turn: updates for the stream, and requests for permission."""

import structlog
import trio

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.turns.record import TurnRecord
from jaeger_ai_gateway.turns.stream import Stream
from jaeger_ai_gateway.turns.translation import Translator, merged_call
from jaeger_ai_gateway.wire.jsonrpc import MethodNotFound

_log = structlog.get_logger()


class AgentHandler:
    def __init__(self, run_id: str, translator: Translator, stream: Stream, record: TurnRecord) -> None:
        self._run_id = run_id
        self._translator = translator
        self._stream = stream
        self._record = record

    async def on_notification(self, method: str, params: JsonObject) -> None:
        if (
            method == "session/update"
            and not self._stream.is_closed
            and isinstance(update := params.get("update"), dict)
        ):
            events = self._translator.update(update)
            if self._record.first_token_at is None and any(event["type"].endswith("_CONTENT") for event in events):
                self._record.first_token_at = trio.current_time()
            await self._stream.send(events)

    async def on_request(self, method: str, params: JsonObject) -> object:
        if method != "session/request_permission":
            # The gateway declares no file system and no terminal, and has no extension methods.
            raise MethodNotFound
        option = None if self._stream.is_closed else self._choose(params.get("toolCall"), params.get("options"))
        return {"outcome": {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}}

    def _choose(self, call: object, options: object) -> object:
        """Span text can steer a model, so only announced tools are allowed: the router gates those again."""
        call = call if isinstance(call, dict) else {}
        is_permitted = self._translator.announced.permits(
            merged_call(self._translator.known_fields(call.get("toolCallId")), call)
        )
        if not is_permitted:
            _log.warning("permission refused", run_id=self._run_id, reason="not a tool that the gateway announced")
        # By kind, since ids and order differ between agents. `allow_always` would outlast this call.
        offered = [option for option in options if isinstance(option, dict)] if isinstance(options, list) else []
        for kind in ("allow_once", "reject_once") if is_permitted else ("reject_once", "reject_always"):
            for option in offered:
                if option.get("kind") == kind:
                    return option.get("optionId")
        return None
