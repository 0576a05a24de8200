"""The value of the sign-in cookie. No I/O.

Browsers send a cookie to every port of its host, but keep local storage apart by port. So a sign-in has two halves: the
cookie holds the token, encrypted, and the page keeps the key, which is called the proof, and sends it in a header. Any
replica can put the two together, with no secret or state of its own.

A page load can send no header. For that, the cookie has a second part: the proof, encrypted with the gateway's
`auth.cookie_key`. What may be served on that alone is for the caller of `enclosed_proof` to say.
"""

import base64
import hashlib
import secrets
import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

LIFETIME_SECONDS = 12 * 3600

_MAX_TOKEN_SIZE = 64 * 1024  # No header is longer. Anybody can seal a cookie that unpacks to far more.
_KEY_OF_THIS_PROCESS = secrets.token_urlsafe(32)


def new_proof() -> str:
    return secrets.token_urlsafe(32)


def sealed(token: str, proof: str, cookie_key: str) -> str:
    # Compression wins back what the second round of base64 adds to a JWT, and a cookie has little room.
    parts = (
        _cipher(proof).encrypt(zlib.compress(token.encode())),
        _cipher(cookie_key or _KEY_OF_THIS_PROCESS).encrypt(proof.encode()),
    )
    return b".".join(parts).decode()


def enclosed_token(cookie: str, proof: str) -> str:
    """Empty unless the two belong together and have not expired."""
    packed = _decrypted(cookie.partition(".")[0], proof)
    try:
        return zlib.decompressobj().decompress(packed, _MAX_TOKEN_SIZE).decode()
    except (zlib.error, UnicodeError):
        return ""


def enclosed_proof(cookie: str, cookie_key: str) -> str:
    """Empty if the cookie has expired, or was sealed with another key."""
    return _decrypted(cookie.partition(".")[2], cookie_key or _KEY_OF_THIS_PROCESS).decode(errors="replace")


def _decrypted(part: str, secret: str) -> bytes:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(secret).decrypt(part.encode(), LIFETIME_SECONDS) if secret else b""
    except InvalidToken:
        return b""


def _cipher(secret: str) -> "Fernet":
    from cryptography.fernet import Fernet  # Slow to import, and often unused.

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret.encode()).digest()))
