"""From a verified JWT's claims to a `Caller`, as issuers differ in where and how they write them."""

from collections.abc import Iterator, Mapping

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.config.auth import JwtAuth


def caller_from_claims(config: JwtAuth, claims: Mapping[str, object]) -> Caller:
    prefix = config.scope_prefix
    granted = [word for path in config.scopes_claim for word in _words(claims, path)]
    # Entra takes scopes qualified by the application's URI, and issues them bare. Any other prefix is part of the name.
    scopes = (word.removeprefix(prefix) for word in granted if word.startswith(prefix) or "://" in prefix)
    tenants = tuple(_words(claims, config.tenants_claim)) if config.tenants_claim else config.tenants
    return Caller(name=str(claims["sub"]), method="jwt", scopes=frozenset(scopes), tenants=tenants)


def _words(claims: Mapping[str, object], path: str) -> Iterator[str]:
    """A set is written as a list or as one string. Dots lead into nested claims, whose names may hold dots too."""
    for name, value in claims.items():
        if name == path:
            words = value.split() if isinstance(value, str) else value if isinstance(value, list) else []
            yield from (word for word in words if isinstance(word, str))
        elif isinstance(value, dict) and path.startswith(f"{name}."):
            yield from _words(value, path.removeprefix(f"{name}."))
