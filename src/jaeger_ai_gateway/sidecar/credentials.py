"""Secrets and keys, as people save them."""

from pathlib import Path

from jaeger_ai_gateway.parsing.errors import InvalidInput

_MAX_LENGTH = 16 * 1024


def read_credential(path: str, flag: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return checked_credential(file.read(_MAX_LENGTH + 1), f"{flag}: {path}")
    except OSError as error:
        raise InvalidInput(f"{flag}: cannot read {path}: {error.strerror}") from error


def checked_credential(text: str, source: str) -> str:
    """It goes into a header."""
    word = text.strip()
    if not word or len(text) > _MAX_LENGTH or " " in word or not (word.isascii() and word.isprintable()):
        raise InvalidInput(f"{source} must hold one word of printable ASCII and nothing else")
    return word
