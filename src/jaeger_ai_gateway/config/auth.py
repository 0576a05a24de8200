"""The `auth` block: how callers prove who they are."""

import ipaddress
import re
from typing import Annotated, Literal

import attrs

from jaeger_ai_gateway.config.fields import HeaderName, HeaderValue, HttpUrl
from jaeger_ai_gateway.config.tls import ClientTls
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Form, text_form
from jaeger_ai_gateway.parsing.structuring import structure
from jaeger_ai_gateway.parsing.text import quoted


def _scope(text: str) -> str:
    if not re.fullmatch(r"[\w.:/-]+", text, re.ASCII):
        raise InvalidInput(f"{quoted(text)} is not a scope; use letters, digits and _ . : / -")
    return text


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise InvalidInput(f"{quoted(text)} is not an IP address or a network such as 10.0.0.0/8") from None


Scope = Annotated[str, text_form(_scope)]
Network = Annotated[ipaddress.IPv4Network | ipaddress.IPv6Network, text_form(_network)]
OneOrMore = Annotated[
    tuple[str, ...], Form(lambda value: structure(value if isinstance(value, list) else [value], tuple[str, ...]))
]

_USUAL_SCOPES = ("telemetry", "chat")
_MIN_KEY_LENGTH = 32  # Whoever receives a cookie can try keys against it at leisure.


@attrs.frozen(kw_only=True)
class StaticToken:
    name: str
    token: HeaderValue = attrs.field(repr=False)
    scopes: tuple[Scope, ...] = _USUAL_SCOPES
    tenants: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not (self.name and self.token):
            raise InvalidInput("name and token must not be empty")


@attrs.frozen(kw_only=True)
class JwtAuth:
    issuer: str
    audience: OneOrMore = ()
    jwks_url: HttpUrl
    # Roles are left to the operator to name: one that is called "chat" may have been meant for another program.
    scopes_claim: OneOrMore = ("scope", "scp")
    scope_prefix: Annotated[str, text_form(lambda text: text and _scope(text))] = ""
    tenants_claim: str = ""
    tenants: tuple[str, ...] = ()
    tls: ClientTls = ClientTls()

    def __attrs_post_init__(self) -> None:
        if self.tenants and self.tenants_claim:
            raise InvalidInput("tenants and tenants_claim exclude each other")


@attrs.frozen(kw_only=True)
class ProxyAuth:
    header: HeaderName
    addresses: tuple[Network, ...]
    scopes: tuple[Scope, ...] = _USUAL_SCOPES
    tenants: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Auth:
    tokens: tuple[StaticToken, ...] = ()
    jwt: JwtAuth | None = None
    proxy: ProxyAuth | None = None
    cookie_key: str = attrs.field(default="", repr=False)

    def __attrs_post_init__(self) -> None:
        if not (self.tokens or self.jwt or self.proxy):
            raise InvalidInput("needs tokens, jwt or proxy; write `auth: none` to let everybody in")
        if len({entry.token for entry in self.tokens}) < len(self.tokens):
            raise InvalidInput("two entries of tokens have the same token")
        if 0 < len(self.cookie_key) < _MIN_KEY_LENGTH:
            raise InvalidInput(f"cookie_key needs {_MIN_KEY_LENGTH} characters; make one with `openssl rand -hex 32`")

    def check_tenants(self) -> None:
        """With tenancy on, an entry that names no tenant could read no trace. Its author cannot have meant that."""
        entries: dict[str, StaticToken | ProxyAuth | None] = {
            **{f"auth.tokens[{index}]": entry for index, entry in enumerate(self.tokens)},
            "auth.proxy": self.proxy,
        }
        unbound = [key for key, each in entries.items() if each and not each.tenants and set(each.scopes) - {"metrics"}]
        remedy = 'write `tenants: [NAME]`, or `tenants: ["*"]` for every tenant'
        if self.jwt and not (self.jwt.tenants or self.jwt.tenants_claim):
            unbound.append("auth.jwt")
            remedy += "; auth.jwt may have `tenants_claim: CLAIM` instead"
        if unbound:
            raise InvalidInput(f"{', '.join(unbound)}: no tenant is named, and multi_tenancy is on; {remedy}")


AuthOrNone = Annotated[
    Auth | Literal["none"], Form(lambda value: "none" if str(value).lower() == "none" else structure(value, Auth))
]
