"""Calls that wait for the browser's answer at `/api/ai/tool-result`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import trio

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.parsing.errors import InvalidInput


@attrs.frozen(kw_only=True)
class Answer:
    runId: str
    toolCallId: str
    content: Any = None
    error: str | None = None
    approved: bool = False

    def __attrs_post_init__(self) -> None:
        if self.error is not None and (self.content is not None or self.approved):
            raise InvalidInput("error: cannot go with content or approved")


class PendingAnswers:
    def __init__(self) -> None:
        self._waiting: dict[tuple[object, ...], trio.MemorySendChannel[Answer]] = {}

    @contextmanager
    def expect(self, caller: Caller, run_id: str, call_id: str) -> Iterator[trio.MemoryReceiveChannel[Answer]]:
        key = _key(caller, run_id, call_id)
        self._waiting[key], answers = trio.open_memory_channel[Answer](1)
        try:
            yield answers
        finally:
            self._waiting.pop(key, None)

    def deliver(self, caller: Caller, answer: Answer) -> bool:
        """False unless a call of this very caller waits for it. Each call takes one answer."""
        waiting = self._waiting.pop(_key(caller, answer.runId, answer.toolCallId), None)
        if waiting:
            waiting.send_nowait(answer)
        return waiting is not None


def _key(caller: Caller, run_id: str, call_id: str) -> tuple[object, ...]:
    return caller.identity, caller.tenant, run_id, call_id
