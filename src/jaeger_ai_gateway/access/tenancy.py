"""Which tenant a caller acts in, and what Jaeger is sent for that caller."""

import attrs
from starlette.datastructures import Headers

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.access.errors import Forbidden, NotAuthenticated
from jaeger_ai_gateway.config.schema import Config, MultiTenancy
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted


def with_tenancy(caller: Caller, config: Config, token: str, headers: Headers) -> Caller:
    """Raises `NotAuthenticated`, as Jaeger does, for a missing or unknown tenant, and `Forbidden` for another's."""
    outbound = {
        rule.http_outbound_name or rule.http_name: value
        for rule in config.header_forwarding
        if (value := headers.get(rule.http_name))
    }
    if config.bearer_token_propagation and (token := token or headers.get("x-forwarded-access-token", "")):
        outbound["authorization"] = f"Bearer {token.removeprefix('Bearer ')}"
    tenant = ""
    if config.multi_tenancy.enabled:
        # Last, so that no forwarded header can stand in for it.
        outbound[config.multi_tenancy.header] = tenant = _tenant(caller, config.multi_tenancy, headers)
    for name, value in outbound.items():
        if not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"the value for the header {name} must be printable ASCII")
    return attrs.evolve(caller, tenant=tenant, jaeger_headers=outbound) if outbound else caller


def _tenant(caller: Caller, tenancy: MultiTenancy, headers: Headers) -> str:
    # A page load carries no header of its own, so an identity with one tenant need not name it.
    named = headers.getlist(tenancy.header) or caller.tenants or ()
    if len(named) != 1 or not named[0]:
        raise NotAuthenticated(f"name one tenant in the header {tenancy.header}")
    if caller.tenants is not None and named[0] not in caller.tenants:
        raise Forbidden(f"the caller may not act in the tenant {quoted(named[0])}")
    if tenancy.tenants and named[0] not in tenancy.tenants:
        raise NotAuthenticated(f"the tenant {quoted(named[0])} is unknown")
    return named[0]
