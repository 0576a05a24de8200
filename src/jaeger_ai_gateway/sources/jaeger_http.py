"""One GET to Jaeger's query service, with every way it can fail put into words."""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import httpx2
import msgspec
import trio
from opentelemetry.trace import SpanKind

from jaeger_ai_gateway.config.schema import Jaeger
from jaeger_ai_gateway.observability.spans import outgoing_context, own_span
from jaeger_ai_gateway.parsing.addresses import without_secrets
from jaeger_ai_gateway.parsing.text import clipped, without_echoes
from jaeger_ai_gateway.sources.source import SourceError
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.wire.failures import describe_failure
from jaeger_ai_gateway.wire.http import ResponseTooLarge, read_body

T = TypeVar("T")


class RouteMissing(SourceError):
    """This Jaeger has no such route. Newer ones answer a plain 404, older ones the UI's page."""


class Refused(SourceError):
    """Jaeger understood the route and answered with an error."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"Jaeger answered {status}: {reason}")
        self.status = status


@attrs.frozen
class JaegerHttp:
    client: httpx2.AsyncClient
    config: Jaeger
    masker: Masker
    max_response_size: int
    credentials: Mapping[str, str] = attrs.field(factory=dict)

    async def get(self, route: str, parameters: Mapping[str, Any] | None = None, *, item: str = "") -> bytearray:
        """Empty parameters are left out."""
        given = {name: value for name, value in (parameters or {}).items() if value != ""}
        where = f"Jaeger at {without_secrets(self.config.url)}"
        with own_span(f"GET {route}", SpanKind.CLIENT, {"http.request.method": "GET", "url.template": route}) as span:
            url = self.config.url + route.replace("{id}", item)
            headers = {**self.config.headers, **self.credentials, **outgoing_context()}
            try:
                with trio.fail_after(self.config.timeout):
                    async with self.client.stream("GET", url, params=given, headers=headers) as response:
                        body = await read_body(response, self.max_response_size)
            except trio.TooSlowError:
                raise SourceError(f"{where} did not answer within {self.config.timeout:g}s (jaeger.timeout)") from None
            except ResponseTooLarge:
                raise SourceError(
                    f"{where} sent more than {self.max_response_size} bytes (limits.jaeger_response_size)"
                ) from None
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                raise SourceError(f"{where} cannot be reached: {describe_failure(error)}") from error
            span.set_attribute("http.response.status_code", response.status_code)
            is_json = body[:64].lstrip().startswith(b"{")
            if response.status_code in (200, 404) and not is_json:
                raise RouteMissing(f"{where} has no {route}; check the address and base path in jaeger.url")
            if response.status_code != 200:
                raise Refused(response.status_code, self._reason(body) or response.reason_phrase)
            return body

    async def get_as(self, shape: type[T], route: str, parameters: Mapping[str, Any] | None = None) -> T:
        try:
            return msgspec.json.decode(await self.get(route, parameters), type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise SourceError(f"Jaeger's answer to {route} is unreadable: {error}") from error

    def _reason(self, body: bytearray) -> str:
        text = body[:4096].decode(errors="replace").strip()
        try:
            match msgspec.json.decode(text):
                case {"errors": [{"msg": str(message)}, *_]} | {"error": {"message": str(message)}}:
                    text = message
        except (msgspec.DecodeError, RecursionError):
            text = "" if text.startswith("<") else text
        sent = *self.config.headers.values(), *self.credentials.values()
        return clipped(self.masker.text(without_echoes(text, sent)), 300)
