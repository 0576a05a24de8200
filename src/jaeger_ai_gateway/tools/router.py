"""The one point that every tool call passes: it is looked up, gated, run, shown and recorded here."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

import attrs
import structlog
import trio
from opentelemetry.context import Context

from jaeger_ai_gateway.access.quota import OverLimit, Quota
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import clipped, nearest, quoted
from jaeger_ai_gateway.sources.source import SourceError, TraceNotFound
from jaeger_ai_gateway.tools.call_record import recorded_call
from jaeger_ai_gateway.tools.tool import Progress, Tool, ToolCall, ToolContext, ToolError, ToolResult

_log = structlog.get_logger()


class CallOwner(Protocol):
    """A turn, which owns the calls made through its route."""

    def count_call(self) -> None:
        """Raises `ToolError` once the turn has made too many."""

    async def own(self, work: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        """Runs the work in the turn's nursery, so that it ends with the turn."""

    def trace_parent(self, offered: Context | None) -> Context:
        """The offered parent if it lies within the turn's trace, or else the turn's own span."""


@attrs.frozen
class Route:
    """What one mount of the MCP server offers one caller."""

    tools: Mapping[str, Tool]
    context: ToolContext
    turn: CallOwner | None = None

    def permitted_tools(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if self.context.caller.may(tool.scopes)]


class Router:
    def __init__(self) -> None:
        self._quota = Quota("calls")

    async def call(
        self, route: Route, name: str, arguments: JsonObject, progress: Progress, parent: Context | None
    ) -> ToolResult:
        """Every failure comes back as a result for the model to read."""
        call = ToolCall(route.context, f"call_{secrets.token_hex(12)}", arguments, progress)
        tool, turn = route.tools.get(name) or _unknown_tool(name, route), route.turn
        with recorded_call(call, tool, turn.trace_parent(parent) if turn else parent) as record:
            if turn:
                record.result = await turn.own(lambda: self._shown(tool, call, turn))
            else:
                record.result = await self._answered(tool, call, None)
            return record.result

    async def _shown(self, tool: Tool, call: ToolCall, turn: CallOwner) -> ToolResult:
        browser = call.context.browser
        # Showing a UI tool's call is what runs it, so that is left to the tool, behind the gate.
        # A call to an unknown tool shows through the agent's own report.
        if browser is None or tool.kind in ("ui", "unknown"):
            return await self._answered(tool, call, turn)
        result = ToolResult.failed("cancelled", "The call was cancelled.")
        try:
            await browser.show_call(call.call_id, tool.name, call.arguments)
            result = await self._answered(tool, call, turn)
        finally:
            browser.show_result(call.call_id, result)
        return result

    async def _answered(self, tool: Tool, call: ToolCall, turn: CallOwner | None) -> ToolResult:
        try:
            return await self._gated(tool, call, turn)
        except ToolError as error:
            return ToolResult.failed(error.failure, str(error))
        except OverLimit as error:
            return ToolResult.failed("rate_limited", f"Refused: {error}.")
        except InvalidInput as error:
            return ToolResult.failed("invalid_arguments", str(error))
        except SourceError as error:
            return ToolResult.failed("not_found" if isinstance(error, TraceNotFound) else "unavailable", str(error))
        except Exception:
            _log.exception("tool failed", tool=tool.name)
            return ToolResult.failed("internal_error", "The gateway failed on this call; its log has the cause.")

    async def _gated(self, tool: Tool, call: ToolCall, turn: CallOwner | None) -> ToolResult:
        context, limits = call.context, call.context.config.limits
        if turn:
            turn.count_call()
        with self._quota.slot(context.caller, limits):
            if not context.caller.may(tool.scopes):
                raise ToolError("denied", f"The caller lacks a scope that {tool.name} needs: {', '.join(tool.scopes)}.")
            if tool.needs_approval:
                if context.browser is None:
                    raise ToolError("denied", f"{tool.name} needs a user's approval, and here nobody can be asked.")
                await context.browser.approve(call.call_id, tool.name, call.arguments)
            if tool.kind != "telemetry":
                return await tool.run(call)  # The browser and each external server have deadlines of their own.
            with trio.move_on_after(limits.call_timeout):
                return await tool.run(call)
        raise ToolError("timed_out", f"{tool.name} took longer than {limits.call_timeout:g}s (limits.call_timeout).")


def _unknown_tool(name: str, route: Route) -> Tool:
    """Stands in for a name that no tool has, so that its call is counted and recorded like any other."""
    name = route.context.masker.text(clipped(name, 128))

    async def run(call: ToolCall) -> ToolResult:
        similar = nearest(name, (tool.name for tool in route.permitted_tools()), cutoff=0.4)
        advice = f"the nearest is {similar}" if similar else "tools/list has their names"
        raise ToolError("not_found", f"There is no tool {quoted(name)}; {advice}.")

    return Tool(name=name, description="", input_schema={}, kind="unknown", run=run)
