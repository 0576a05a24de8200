"""Secrets that are known by their own shape, or by their place in a URL, whatever name they have."""

import base64
import re
from collections.abc import Callable
from functools import partial

from jaeger_ai_gateway.parsing.text import MASK
from jaeger_ai_gateway.traces.masking.names import Holds, Names
from jaeger_ai_gateway.traces.masking.reader import Reader, Reading, Secret
from jaeger_ai_gateway.traces.masking.values import is_secret, looks_generated

_PREFIXED = (
    r"(?:sk-(?:proj|ant|svcacct)-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-)[\w-]{8,}",
    r"(?:hf|gsk|npm|dop_v1|glsa|glc|shpat|sntry[su]|dckr_pat|lin_api)_\w{24,}",
    r"(?:GOCSPX-|pypi-AgE|xai-|hv[sb]\.|ya29\.)[\w-]{20,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}|AIza[\w-]{35}|(?:AKIA|ASIA)[A-Z0-9]{16}",
)
_WEBHOOK_PATHS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers|commands|actions)/(?:\w+/)*",
    r"/services/T[A-Z0-9]+/B[A-Z0-9]+/",  # Slack's, without the host.
    r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/",
    r"/IncomingWebhook/",  # Microsoft Teams
    r"hooks\.zapier\.com/hooks/catch/\d+/",
    r"/bot\d{5,}:",  # Telegram
)
_KEY_HEADER = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
_KEY_BODY = re.compile(r"""(?:[^-"']++|-(?!----END ))*+(?:-----END [A-Z ]*+-*+)?""")
_HOST_LABELS = re.compile(r"[a-z0-9]{1,15}(?:[-_][a-z0-9]{1,15})+")
_PORT_AND_QUERY = re.compile(r"\d{1,5}\?\w+=")


def _is_no_service(value: str) -> bool:
    """A service or a pod may be called `sk-payments-7d9f8b6c5-x2k4q`."""
    return looks_generated(value) and not _HOST_LABELS.fullmatch(value)


def _is_password(value: str) -> bool:
    return is_secret(Holds.PASSWORD, value) and not _PORT_AND_QUERY.match(value)


def _is_user_and_password(value: str) -> bool:
    try:
        decoded = base64.b64decode(f"{value}==").decode()
    except ValueError:
        return False
    return ":" in decoded and decoded.isprintable()


def _read_shape(confirms: Callable[[str], bool], text: str, start: int, end: int, _names: Names) -> Reading:
    return Reading([Secret(start, end)] if confirms(text[start:end]) else (), end)


def _read_private_key(text: str, start: int, end: int, _names: Names) -> Reading:
    body = _KEY_BODY.match(text, end)
    assert body
    return Reading([Secret(start, body.end())] if body[0] else (), body.end())


_SHAPES: dict[str, Callable[[str], bool]] = {
    r"eyJ[\w-]{6,}\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?": bool,  # A JWT, signed or encrypted.
    r"\$(?:2[aby]\$\d\d|argon2\w+|scrypt|pbkdf2[\w-]*)\$[\w./+$,=]{20,}": bool,  # A password's hash.
    rf"\b(?:{'|'.join(_PREFIXED)})": lambda key: not key.islower() or looks_generated(key),
    r"\b[sr]k-[\w-]{20,}": _is_no_service,
    rf"(?:{'|'.join(_WEBHOOK_PATHS)})([\w-]+|{re.escape(MASK)})": partial(is_secret, Holds.KEY),
    # Before the host. People leave `@` and `/` in a password unescaped, but digits and a slash are a port and a path.
    r"""://[^\s/:"'\[]*:([^\s/"]+|\d*[^\s\d/?#@"'][^\s@:"']*)@""": _is_password,
    r"://([\w-]{20,}):?(?:x-oauth-basic)?@": _is_no_service,
    r"""\w:([^\s:"']+)@(?:tcp|unix)\(""": _is_password,  # Go's MySQL driver
    r"""\w:([^\s:/@"']+)@[\w.-]+:\d""": looks_generated,  # Without a scheme
    r"""jdbc:oracle:\w+:[^\s/@"']+/([^\s@&"']+)@""": _is_password,
    r"\b(?i:bearer) +([\w.~+/-]+=*)": looks_generated,
    r"\b(?i:basic) +([A-Za-z0-9+/]{8,}=*)": _is_user_and_password,
}

SHAPE_READERS = [
    Reader(_KEY_HEADER, _read_private_key),
    *(Reader(shape, partial(_read_shape, confirms)) for shape, confirms in _SHAPES.items()),
]
