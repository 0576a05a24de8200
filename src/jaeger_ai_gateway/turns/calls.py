"""The tool calls of one turn, which run in its nursery and so end with it."""

from collections.abc import Awaitable, Callable

import trio
from opentelemetry import context as trace_context
from opentelemetry.trace import get_current_span

from jaeger_ai_gateway.tools.tool import ToolError, ToolResult
from jaeger_ai_gateway.turns.record import TurnRecord

_TURN_ENDED = ToolResult.failed("cancelled", "The turn has ended.")


class TurnCalls:
    def __init__(self, nursery: trio.Nursery, record: TurnRecord, max_calls: int) -> None:
        self._nursery = nursery
        self._record = record
        self._max_calls = max_calls
        self._turn_context = trace_context.get_current()

    def count_call(self) -> None:
        self._record.tool_calls += 1
        if self._record.tool_calls > self._max_calls:
            message = f"This turn has used its {self._max_calls} tool calls. Answer with what you have."
            raise ToolError("rate_limited", message)

    async def own(self, work: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        result, ended, scope = _TURN_ENDED, trio.Event(), trio.CancelScope()

        async def run() -> None:
            nonlocal result
            try:
                with scope:
                    await trio.lowlevel.checkpoint_if_cancelled()
                    result = await work()
            finally:
                ended.set()

        try:
            self._nursery.start_soon(run)
        except RuntimeError:  # The nursery closed while the request was on its way here.
            return _TURN_ENDED
        try:
            await ended.wait()
        finally:
            scope.cancel()  # The agent may have given up on this call alone.
        return result

    def trace_parent(self, offered: trace_context.Context | None) -> trace_context.Context:
        own_trace = get_current_span(self._turn_context).get_span_context().trace_id
        is_within = offered is not None and get_current_span(offered).get_span_context().trace_id == own_trace
        return offered if offered is not None and is_within else self._turn_context
