"""The browser as a turn's tools reach it: out through the stream, and back through `/api/ai/tool-result`."""

import attrs
import trio

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.parsing.json import JsonObject, to_json
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.tools.tool import ToolError, ToolResult
from jaeger_ai_gateway.turns.answers import Answer, PendingAnswers
from jaeger_ai_gateway.turns.request import ChatRequest
from jaeger_ai_gateway.turns.stream import Stream
from jaeger_ai_gateway.turns.translation import Translator

RESULT_REQUEST = "jaeger.result_request"
APPROVAL_REQUEST = "jaeger.approval_request"


@attrs.frozen
class TurnBrowser:
    _request: ChatRequest
    _caller: Caller
    _config: Config
    _translator: Translator
    _stream: Stream
    _answers: PendingAnswers

    async def show_call(self, call_id: str, name: str, arguments: JsonObject) -> None:
        await self._stream.send(self._translator.routed_call(call_id, name, arguments, gets_result=True))
        # Clients time a call by its events, so these go out before the tool can hold the loop.
        await trio.lowlevel.checkpoint()

    def show_result(self, call_id: str, result: ToolResult) -> None:
        content = result.text if result.outcome == "ok" else to_json(result.data)
        translator, is_cancelled = self._translator, result.outcome == "cancelled"
        self._stream.put(translator.cut_off(call_id) if is_cancelled else translator.result(call_id, content))

    async def run_ui_tool(self, call_id: str, name: str, arguments: JsonObject) -> ToolResult:
        # No result event follows: clients skip a UI tool that already has one.
        await self._stream.send(self._translator.routed_call(call_id, name, arguments, gets_result=False))
        if name not in self._request.forwardedProps.jaeger.resultTools:
            return ToolResult(f"{name} was sent to the user's browser. It returns no data.", {"acknowledged": True})
        answer = await self._ask(RESULT_REQUEST, call_id, name, arguments)
        if answer.error is not None:
            raise ToolError("tool_error", clipped(answer.error, 2000) or f"{name} failed in the browser.")
        text = answer.content if isinstance(answer.content, str) else to_json(answer.content)
        if len(text.encode()) > self._config.limits.result_size:
            raise ToolError("too_large", f"{name} returned more than {self._config.limits.result_size} bytes.")
        return ToolResult(text, answer.content if isinstance(answer.content, dict) else {"content": answer.content})

    async def approve(self, call_id: str, name: str, arguments: JsonObject) -> None:
        if not self._request.forwardedProps.jaeger.approvals:
            raise ToolError("denied", f"{name} needs the user's approval, and this client cannot ask for it.")
        self._translator.unapproved.add(call_id)
        if not (await self._ask(APPROVAL_REQUEST, call_id, name, arguments)).approved:
            raise ToolError("denied", f"The user did not approve {name}. Do not try it again.")
        self._translator.unapproved.remove(call_id)

    async def _ask(self, event_name: str, call_id: str, name: str, arguments: JsonObject) -> Answer:
        seconds = self._config.limits.browser_answer_timeout
        question = {
            "runId": self._request.runId,
            "toolCallId": call_id,
            "toolName": name,
            "arguments": arguments,
            "replica": self._config.replica_name,
            "timeoutMs": round(seconds * 1000),
        }
        with self._answers.expect(self._caller, self._request.runId, call_id) as answers, trio.move_on_after(seconds):
            await self._stream.send(self._translator.custom(event_name, question))
            return await answers.receive()
        raise ToolError("timed_out", f"The browser did not answer for {name} within {seconds:g}s.")
