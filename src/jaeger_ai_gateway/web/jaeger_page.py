"""What changes in Jaeger's replies on their way to the browser. No I/O."""

import re
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import parse_json, to_json

_CAPABILITIES = re.compile(rb"(JAEGER_BACKEND_CAPABILITIES *= *)(\{[^;]{0,4000}\});")
_BEFORE_ITS_SCRIPTS = re.compile(rb"<script\b|</head>", re.IGNORECASE)


def with_assistant(page: bytes, is_on: bool) -> bytes:
    """Sets `aiAssistant`. A page from before Jaeger 2.20 has no such setting, and stays as it is."""

    def rewritten(match: re.Match[bytes]) -> bytes:
        with suppress(InvalidInput):
            # Within a script, "<" could end the element.
            capabilities = to_json(parse_json(match[2]) | {"aiAssistant": is_on}).replace("<", r"\u003c")
            return b"%b%b;" % (match[1], capabilities.encode())
        return match[0]

    return _CAPABILITIES.sub(rewritten, page)


def with_base(page: bytes, jaeger_url: str, base_path: str) -> bytes:
    """Older UIs take their base path from the page, where Jaeger wrote its own. Newer ones look at the address."""
    return page.replace(f'<base href="{urlsplit(jaeger_url).path}/"'.encode(), f'<base href="{base_path}/"'.encode(), 1)


def with_script(page: bytes, source: str, *, needs_proof: bool) -> bytes:
    """Ours runs first, since Jaeger's scripts keep the `fetch` that they find. The proof is never in the page."""
    tag = f'<script src="{source}"{" data-needs-proof" if needs_proof else ""}></script>'.encode()
    return _BEFORE_ITS_SCRIPTS.sub(lambda match: tag + match[0], page, count=1)


def gateway_location(location: str, requested_url: str, jaeger_url: str, base_path: str) -> str:
    """A redirect within Jaeger stays within the gateway. Any other is the browser's to follow. No URL has secrets."""
    target = urljoin(requested_url, location)
    rest = target.removeprefix(jaeger_url)
    if rest == target or rest[:1] not in ("", "/", "?", "#"):
        return target
    # To a browser, two slashes would start the name of another host.
    return f"{base_path}/" + rest.lstrip("/\\")
