"""Callers' identity over HTTP: the bearer token, the cookie that stands in for it, and the OAuth metadata."""

from urllib.parse import quote, unquote

from starlette.responses import Response

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.access.errors import Forbidden, IssuerUnavailable, NotAuthenticated
from jaeger_ai_gateway.access.tenancy import with_tenancy
from jaeger_ai_gateway.web.exchange import Endpoint, Exchange, HttpError, json_response
from jaeger_ai_gateway.web.oauth import challenge, own_resources, too_few_scopes

COOKIE = "jaeger_ai_token"

_COOKIE_SECONDS = 12 * 3600
_MAX_COOKIE_LENGTH = 4000  # Browsers drop a longer one silently.


def bearer_token(exchange: Exchange) -> str:
    scheme, _, token = exchange.request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def identify(exchange: Exchange, needed: tuple[str, ...], *, needs_tenant: bool) -> Caller:
    """Raises `HttpError`."""
    request = exchange.request
    token = bearer_token(exchange)
    if not token and exchange.config.required_auth:
        token = unquote(request.cookies.get(COOKIE, ""))
    try:
        caller = await exchange.generation.authenticator.identify(
            token, request.headers, request.scope["client"][0], own_resources(exchange) if token else ()
        )
        exchange.caller = caller  # For the log entry of a refusal.
        if not caller.may(needed):
            raise too_few_scopes(exchange, needed)
        return with_tenancy(caller, exchange.config, token, request.headers) if needs_tenant else caller
    except NotAuthenticated as error:
        raise HttpError(401, str(error), challenge(exchange, needed, "invalid_token" if token else "")) from None
    except Forbidden as error:
        raise HttpError(403, str(error)) from None
    except IssuerUnavailable as error:
        raise HttpError(503, str(error), {"retry-after": "5"}) from None


async def _sign_in(exchange: Exchange) -> Response:
    """The cookie holds the token itself: the gateway stores nothing, and a withdrawn token ends the sign-in."""
    response = json_response({"caller": exchange.caller.name})
    if exchange.config.required_auth and (token := quote(bearer_token(exchange))):
        if len(token) > _MAX_COOKIE_LENGTH:
            raise HttpError(400, f"a cookie cannot hold a token of more than {_MAX_COOKIE_LENGTH} characters")
        is_secure = exchange.public_url.startswith("https:") or exchange.request.headers.get("origin", "").startswith(
            "https:"
        )
        path = exchange.config.base_path or "/"
        response.set_cookie(COOKIE, token, _COOKIE_SECONDS, path=path, secure=is_secure, httponly=True, samesite="lax")
    return response


async def _sign_out(exchange: Exchange) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(COOKIE, exchange.config.base_path or "/")
    return response


SIGN_IN = Endpoint(path="/api/ai/sign-in", methods=("POST",), handle=_sign_in, scopes=())
SIGN_OUT = Endpoint(path="/api/ai/sign-out", methods=("POST",), handle=_sign_out, scopes=())
