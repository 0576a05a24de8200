"""Who a request comes from."""

from collections.abc import Iterable, Mapping

import attrs

TELEMETRY = "telemetry"
CHAT = "chat"
INSPECT = "inspect"
JAEGER_UI = "jaeger_ui"
METRICS = "metrics"


@attrs.frozen(kw_only=True)
class Caller:
    name: str = "anonymous"
    method: str = "none"  # How the name was proved: token, jwt or proxy. Equal names of two methods are two callers.
    scopes: frozenset[str] = frozenset()
    tenants: tuple[str, ...] | None = None  # Those that the identity is bound to; None for any.
    tenant: str = ""
    # What Jaeger gets with each query for this caller: the tenant, a propagated token, forwarded headers.
    jaeger_headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)

    @property
    def is_authenticated(self) -> bool:
        return self.method != "none"

    @property
    def identity(self) -> tuple[str, str]:
        return self.method, self.name

    def may(self, scopes: Iterable[str]) -> bool:
        """With no `auth` there is only the anonymous caller, who may do everything."""
        return not self.is_authenticated or self.scopes.issuperset(scopes)
