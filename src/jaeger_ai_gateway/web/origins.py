"""Keeps other web pages from driving the gateway: by DNS rebinding (Host) or across origins (Origin)."""

from urllib.parse import urlsplit

from starlette.requests import Request

from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.parsing.addresses import host_of, is_loopback, origin_of
from jaeger_ai_gateway.parsing.text import quoted
from jaeger_ai_gateway.web.exchange import HttpError


def check_host(request: Request, config: Config) -> None:
    header = request.headers.get("host", "")
    host = host_of(header)
    # The address that the connection came in on is no name that a stranger could point here.
    own_address = request.scope["server"][0].removeprefix("::ffff:")
    if host and (host == own_address or is_loopback(host) or host in (*config.allowed_hosts, config.listen.host)):
        return
    if not host or all(host != urlsplit(url).hostname for url in (config.ai.explicit_base_url, config.public_url)):
        raise HttpError(421, f"the host {quoted(header)} is not one of the gateway's; add it to allowed_hosts")


def check_origin(request: Request, config: Config) -> dict[str, str]:
    """Returns the CORS headers that the reply needs."""
    origin = request.headers.get("origin")
    if origin is None:
        return {}
    if origin in config.allowed_origins:
        return {"access-control-allow-origin": origin, "access-control-expose-headers": "*", "vary": "origin"}
    # A proxy may have ended TLS, so either scheme is the gateway's own.
    if origin.partition("://")[2] == request.headers["host"] or origin == origin_of(config.public_url):
        return {}
    raise HttpError(403, f"requests from the origin {quoted(origin)} are refused; add it to allowed_origins")


def preflight_headers(request: Request) -> dict[str, str]:
    return {
        "access-control-allow-methods": "GET, POST, DELETE",
        "access-control-allow-headers": request.headers.get("access-control-request-headers", ""),
        "access-control-max-age": "600",
    }
