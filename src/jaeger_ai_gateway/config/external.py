"""The `external_servers` block: other MCP servers behind the router."""

import re
from typing import Annotated

import attrs

from jaeger_ai_gateway.config.auth import Scope
from jaeger_ai_gateway.config.fields import KIB, Headers, HttpUrl, PositiveSeconds
from jaeger_ai_gateway.config.tls import ClientTls
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import PositiveCount, one_of, text_form
from jaeger_ai_gateway.parsing.text import quoted

# The name under which the gateway announces its own MCP server.
OWN_SERVER_NAME = "jaeger"


def _server_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", text) or text == OWN_SERVER_NAME:
        raise InvalidInput(f"{quoted(text)} cannot name a server; use letters, digits, - and _, and not 'jaeger'")
    return text


ServerName = Annotated[str, text_form(_server_name)]


@attrs.frozen(kw_only=True)
class AllowedTool:
    description: str = ""
    scopes: tuple[Scope, ...] = ()
    approval: bool = False


@attrs.frozen(kw_only=True)
class MintedJwt:
    key: str = attrs.field(repr=False)
    algorithm: Annotated[str, one_of("hs256", "rs256", "es256", "eddsa")] = "hs256"
    key_id: str = ""
    issuer: str = "jaeger-ai-gateway"
    audience: str = ""
    lifetime: PositiveSeconds = 60.0


@attrs.frozen(kw_only=True)
class ExternalServer:
    url: HttpUrl
    mode: Annotated[str, one_of("proxy", "pass_through")] = "proxy"
    headers: Headers = attrs.field(factory=dict, repr=False)
    jwt: MintedJwt | None = None
    tls: ClientTls = ClientTls()
    scopes: tuple[Scope, ...] = ()
    tools: dict[str, AllowedTool] = attrs.field(factory=dict)
    inspect: bool = False
    timeout: PositiveSeconds = 15.0
    max_argument_size: PositiveCount = 64 * KIB
    max_result_size: PositiveCount = 256 * KIB

    def __attrs_post_init__(self) -> None:
        if not self.url:
            raise InvalidInput("url must not be empty")
        if self.jwt and "authorization" in self.headers:
            raise InvalidInput("jwt and an authorization header exclude each other")
        if self.mode == "pass_through" and (self.jwt or any(tool.approval for tool in self.tools.values())):
            raise InvalidInput("jwt and approval need mode: proxy; the gateway sees no call to a pass_through server")
        if self.mode == "pass_through" and not self.tools:
            raise InvalidInput("no tool is allowed; list those that the agent may use, as `tools: {NAME: {}}`")

    def scopes_for(self, tool: str) -> tuple[str, ...]:
        return self.scopes + self.tools[tool].scopes or ("telemetry",)
