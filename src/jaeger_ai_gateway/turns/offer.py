"""What a turn tells its agent about MCP servers."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from jaeger_ai_gateway.access.caller import TELEMETRY
from jaeger_ai_gateway.config.external import OWN_SERVER_NAME
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.tools.router import Route
from jaeger_ai_gateway.turns.announced import AnnouncedTools

MCP_PATH = "/api/ai/mcp"


class BaseUrl(NamedTuple):
    """Where the agent reaches this process, base path included; or why that is not known."""

    url: str = ""
    problem: str = ""


class Offer(NamedTuple):
    servers: list[JsonObject]  # For `session/new`.
    tools: AnnouncedTools
    has_route: bool
    warning: str  # For the user, so that an answer made up without data never looks like a real one.


def make_offer(route: Route, mcp_route_id: str, secret: str, base: BaseUrl, *, agent_takes_http: bool) -> Offer:
    servers: list[JsonObject] = []
    tools: dict[str, Collection[str]] = {}
    context, permitted = route.context, route.permitted_tools()
    if agent_takes_http and base.url:
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        servers.append(_http_server(OWN_SERVER_NAME, f"{base.url}{MCP_PATH}/{mcp_route_id}/", headers))
        tools[OWN_SERVER_NAME] = [tool.name for tool in permitted]
    for name, server in context.config.external_servers.items():
        is_open = server.mode == "pass_through" and context.caller.may(server.scopes or [TELEMETRY])
        allowed = [tool for tool, rule in server.tools.items() if is_open and context.caller.may(rule.scopes)]
        # An agent need not ask before a call, so it does not hear of a server of which it may use nothing.
        if agent_takes_http and allowed:
            servers.append(_http_server(name, server.url, server.headers))
            tools[name] = allowed

    if not agent_takes_http:
        reason = "it does not take MCP servers over HTTP (mcpCapabilities.http)"
    elif not base.url:
        reason = base.problem
    elif not any(tool.kind == "telemetry" for tool in permitted):
        reason = "you lack the telemetry scope" if context.config.ai.mcp.enabled else "ai.mcp.enabled is false"
    else:
        reason = ""
    warning = reason and f"**The agent has no Jaeger tools**, so this answer is not based on your traces: {reason}."
    return Offer(servers, AnnouncedTools(tools), OWN_SERVER_NAME in tools, warning)


def _http_server(name: str, url: str, headers: Mapping[str, str]) -> JsonObject:
    listed = [{"name": header, "value": value} for header, value in headers.items()]
    return {"type": "http", "name": name, "url": url, "headers": listed}
