"""Rate limits and caps on concurrent work. The counts outlive reloads; the limits come with each request."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import attrs
import trio

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.config.limits import Limits

_MINUTE = 60.0


class OverLimit(Exception):
    def __init__(self, reason: str, retry_after: float = 1) -> None:
        self.retry_after = math.ceil(retry_after)
        super().__init__(f"{reason}; retry in {self.retry_after}s")


@attrs.define
class _Usage:
    running: int = 0
    paid_until: float = -math.inf  # Each start costs its share of a minute; a caller may be one minute in debt.


class Quota:
    def __init__(self, work: Literal["calls", "turns"]) -> None:
        self._work = work
        self._usage: dict[tuple[str, str], _Usage] = {}
        self._next_sweep = -math.inf
        self.running = 0

    @contextmanager
    def slot(self, caller: Caller, limits: Limits) -> Iterator[None]:
        """Raises `OverLimit` at once; nothing queues."""
        capacity = getattr(limits, f"concurrent_{self._work}")
        if self.running >= capacity:
            raise OverLimit(f"the gateway is at its limit of {capacity} {self._work} at once")
        usage = self._charge(caller, limits) if caller.is_authenticated else _Usage()
        self.running += 1
        usage.running += 1
        try:
            yield
        finally:
            self.running -= 1
            usage.running -= 1

    def _charge(self, caller: Caller, limits: Limits) -> _Usage:
        now = trio.current_time()
        if now >= self._next_sweep:
            self._usage = {who: usage for who, usage in self._usage.items() if usage.running or usage.paid_until > now}
            self._next_sweep = now + _MINUTE
        usage = self._usage.setdefault(caller.identity, _Usage())
        capacity = getattr(limits.per_caller, f"concurrent_{self._work}")
        if usage.running >= capacity:
            raise OverLimit(f"you are at your limit of {capacity} {self._work} at once")
        rate = getattr(limits.per_caller, f"{self._work}_per_minute")
        paid_until = max(usage.paid_until, now) + _MINUTE / rate
        if (early := paid_until - now - _MINUTE) > 1e-6:
            raise OverLimit(f"you are at your limit of {rate} {self._work} a minute", early)
        usage.paid_until = paid_until
        return usage
