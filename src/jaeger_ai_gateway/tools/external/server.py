"""One external server: discovering its allowlisted tools, and calling them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import structlog
import trio
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

from jaeger_ai_gateway.config.external import ExternalServer
from jaeger_ai_gateway.observability.spans import outgoing_context
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, json_size
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.tools.external.credentials import GATEWAY_ITSELF, Credentials
from jaeger_ai_gateway.tools.external.schema import structure_only
from jaeger_ai_gateway.tools.external.sessions import SessionPool
from jaeger_ai_gateway.tools.tool import Failure, Tool, ToolCall, ToolError, ToolResult
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.wire.http import ResponseTooLarge, http_client
from jaeger_ai_gateway.wire.jsonrpc import ConnectionLost, RpcError
from jaeger_ai_gateway.wire.mcp_client import STATELESS_REVISION, HttpRefusal, McpClient, result_text

_MAX_LISTING_SIZE = 4 * 1024 * 1024

_log = structlog.get_logger()


class ExternalTools:
    def __init__(self, name: str, config: ExternalServer, masker: Masker) -> None:
        self.name = name
        self.config = config
        self.http = http_client(config.url, config.tls.context())
        self.tools: dict[str, Tool] = {}  # Replaced whole by each discovery, so a turn can pin it.
        self._masker = masker
        self._credentials = Credentials(name, config)
        self._sessions = SessionPool(self._new_client)
        self._listing: list[JsonObject] = []
        self._dropped: dict[str, str] = {}
        self._is_stateless = True

    def inherit(self, previous: "ExternalTools") -> None:
        """Keeps the tools listed across a reload, until this one's own first discovery."""
        if previous.config.url == self.config.url:
            self._is_stateless = previous._is_stateless
            self._adopt(previous._listing)

    async def discover(self) -> str:
        """Describes what was found. Raises `ToolError`; the tools then stay as they were, and their calls fail."""
        client = self._new_client(self._credentials.headers(GATEWAY_ITSELF))
        with self._typed_failures(client.headers, _MAX_LISTING_SIZE):
            await client.connect()
            listing = await client.list_tools() if self.config.tools else []
            await client.close()
        self._is_stateless = client.revision == STATELESS_REVISION
        dropped = self._adopt(listing)
        for tool, reason in dropped.items() - self._dropped.items():
            _log.warning("external tool dropped", server=self.name, tool=tool, reason=reason)
        self._dropped = dropped
        return f"{len(self.tools)} of {len(self.config.tools)} allowed tools"

    async def aclose(self) -> None:
        await self._sessions.close()
        await self.http.aclose()

    def _adopt(self, listing: list[JsonObject]) -> dict[str, str]:
        """Returns the allowed tools that cannot be offered, each with the reason."""
        self._listing = [entry for entry in listing if str(entry.get("name")) in self.config.tools]
        schemas = {str(entry["name"]): entry.get("inputSchema") for entry in self._listing}
        tools, dropped = {}, {}
        for name, allowed in self.config.tools.items():
            try:
                if name not in schemas:
                    raise InvalidInput("the server does not list it")
                tools[f"{self.name}__{name}"] = Tool(
                    name=f"{self.name}__{name}",
                    description=allowed.description or f"The tool {name} of {self.name}.",
                    input_schema=structure_only(schemas[name]),
                    kind="external",
                    run=partial(self._call, name, x_mcp_header_map(schemas[name])),
                    scopes=self.config.scopes_for(name),
                    needs_approval=allowed.approval,
                )
            except InvalidInput as error:
                dropped[name] = str(error)
        self.tools = tools
        return dropped

    async def _call(self, name: str, mirrored: Mapping[tuple[str, ...], str], call: ToolCall) -> ToolResult:
        context, config = call.context, self.config
        if json_size(call.arguments) > config.max_argument_size:
            raise ToolError("too_large", f"The arguments are larger than {config.max_argument_size} bytes.")
        headers = self._credentials.headers(context.caller, name, context.run_id)
        with self._typed_failures(headers, config.max_result_size):
            if self._is_stateless:
                client = self._new_client(headers)
            else:
                client = await self._sessions.client_for(context.caller, headers)
            reply = await client.call_tool(
                name,
                call.arguments,
                meta=outgoing_context(),
                headers={**mcp_param_headers(mirrored, call.arguments), **headers},
                max_reply_size=config.max_result_size,
            )
        if reply.get("resultType", "complete") != "complete":
            raise ToolError("tool_error", f"{self.name} asked for more input, which the gateway does not pass on.")
        text = self._masker.document(result_text(reply), hidden=headers.values())
        if reply.get("isError"):
            raise ToolError("tool_error", text)
        data = reply.get("structuredContent")
        if not isinstance(data, dict):
            return ToolResult(text)
        return ToolResult(text, self._masker.tree(data, hidden=headers.values()))

    def _new_client(self, headers: Mapping[str, str]) -> McpClient:
        return McpClient(self.http, self.config.url, headers, max_reply_size=_MAX_LISTING_SIZE)

    @contextmanager
    def _typed_failures(self, headers: Mapping[str, str], max_size: int) -> Iterator[None]:
        try:
            with trio.fail_after(self.config.timeout):
                yield
        except trio.TooSlowError:
            message = f"{self.name} did not answer within {self.config.timeout:g}s; a call may still have run."
            raise ToolError("timed_out", message) from None
        except ResponseTooLarge:
            raise ToolError("too_large", f"{self.name} sent more than {max_size} bytes.") from None
        except HttpRefusal as refusal:
            failure: Failure = "denied" if refusal.status in (401, 403) else "unavailable"
            raise ToolError(failure, f"{self.name} answered HTTP {refusal.status}.") from None
        except ConnectionLost as lost:
            raise ToolError("unavailable", f"{self.name} is unavailable: {self._safe(lost, headers)}.") from None
        except RpcError as error:
            raise ToolError("tool_error", f"{self.name} answered with an error: {self._safe(error, headers)}") from None

    def _safe(self, error: Exception, headers: Mapping[str, str]) -> str:
        return clipped(self._masker.document(str(error), hidden=headers.values()), 500)
