"""Listen addresses and URLs."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d{1,5})?", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")


def parse_address(text: str) -> Address:
    """An empty host means every interface, as in Go."""
    host, colon, port = text.strip().rpartition(":")
    if not (colon and port.isdecimal() and len(port) <= 5 and int(port) <= 65535) or "/" in host:
        raise InvalidInput(f"{quoted(text)} is not HOST:PORT, such as 127.0.0.1:16690")
    return Address(host.strip("[]").lower() or "0.0.0.0", int(port))


def host_of(authority: str) -> str | None:
    """The name or address in a Host header, in lower case and without its port."""
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1] or match[2] if match else None


def is_loopback(host: str) -> bool:
    """Judges the name as written, without resolving it."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def parse_url(text: str, *schemes: str) -> str:
    """Returns the URL as written. The error does not repeat it, since URLs can hold passwords."""
    url = text.strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in schemes and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid or " " in url:
        raise InvalidInput(f"must be a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return url


def without_secrets(url: str) -> str:
    """A URL for messages: no user, password or query."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def origin_of(url: str) -> str:
    """As a browser writes it: lower case, with no path and no default port."""
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"
