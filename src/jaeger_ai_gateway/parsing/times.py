"""Durations as Go writes them, and instants. Both are whole microseconds."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import quoted

SECOND_US = 1_000_000
HOUR_US = 3600 * SECOND_US

_UNITS_US = {
    "ns": 0.001,
    "us": 1,
    "\N{MICRO SIGN}s": 1,
    "\N{GREEK SMALL LETTER MU}s": 1,
    "ms": 1000,
    "s": SECOND_US,
    "m": 60 * SECOND_US,
    "h": HOUR_US,
    "d": 24 * HOUR_US,
}
_PART = re.compile(rf"(\d{{1,15}}(?:\.\d{{0,15}})?|\.\d{{1,15}}) ?({'|'.join(_UNITS_US)}) ?")
_DURATION = re.compile(rf"(?:{_PART.pattern}){{1,8}}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Jaeger keeps times and durations as signed 64-bit nanoseconds.
LATEST_US = 2**63 // 1000


def now_us() -> int:
    return time.time_ns() // 1000


def parse_duration(text: str) -> int:
    spelled = text.strip().lower()
    if spelled == "0":
        return 0
    if _DURATION.fullmatch(spelled):
        total = round(sum(float(number) * _UNITS_US[unit] for number, unit in _PART.findall(spelled)))
        if total <= LATEST_US:
            return total
    raise InvalidInput(f"{quoted(text)} is not a duration; use a positive one such as 250ms, 1.5s or 1h30m")


def parse_instant(text: str) -> int:
    spelled = text.strip().upper()
    try:
        if spelled == "NOW":
            return now_us()
        if spelled.startswith(("-", "NOW-")):
            return max(0, now_us() - parse_duration(spelled.partition("-")[2]))
        moment = datetime.fromisoformat(spelled)
    except ValueError:
        raise InvalidInput(
            f"{quoted(text)} is not a time; use RFC 3339 (2026-01-02T15:04:05Z), now, or a relative time such as -90m"
        ) from None
    if moment.tzinfo is None:
        raise InvalidInput(f"{quoted(text)} has no time zone; write it as {moment.isoformat()}Z for UTC")
    return min(max(0, (moment - _EPOCH) // timedelta(microseconds=1)), LATEST_US)


def format_instant(instant_us: int) -> str:
    seconds, microseconds = divmod(instant_us, SECOND_US)
    return f"{_format_second(seconds)}.{microseconds:06}Z"


@lru_cache(256)  # The spans of a trace share a few.
def _format_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def format_duration(duration_us: float) -> str:
    """Three significant digits, for sentences."""
    for unit in ("s", "ms"):
        amount = duration_us / _UNITS_US[unit]
        if abs(amount) >= 1:
            return f"{float(f'{amount:.3g}'):g}{unit}"
    return f"{duration_us:.0f}us"
