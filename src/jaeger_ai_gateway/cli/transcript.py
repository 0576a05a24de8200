"""Shows a turn as it happens: the answer on one stream, and the tool calls on another."""

import time
from contextlib import suppress
from typing import TextIO

from jaeger_ai_gateway.observability.terminal import inert, one_line
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, parse_json
from jaeger_ai_gateway.parsing.text import clipped

_DIM, _PLAIN = "\x1b[2m", "\x1b[0m"


class Transcript:
    def __init__(self, answer: TextIO, activity: TextIO, *, dims_activity: bool = False) -> None:
        self._answer = answer
        self._activity = activity
        self._dims_activity = dims_activity
        self._running: dict[str, tuple[str, float]] = {}  # The name and start of each call.
        self._last_text = "\n\n"  # The end of the answer so far.
        self.calls: list[tuple[str, str]] = []  # The name of each call that has ended, and its error if it failed.

    def show(self, event: JsonObject) -> None:
        match event:
            case {"type": "TEXT_MESSAGE_START"}:
                self._say("" if self._last_text == "\n\n" else "\n")
            case {"type": "TEXT_MESSAGE_CONTENT", "delta": str(text)}:
                self._say(inert(text.replace("\r", "")))
            case {"type": "TEXT_MESSAGE_END"}:
                self.end_line()
            case {"type": "TOOL_CALL_START", "toolCallId": str(call_id), "toolCallName": str(name)}:
                self._running[call_id] = name, time.monotonic()
            case {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": str(arguments)} if call_id in self._running:
                self._note(f"> {self._running[call_id][0]} {clipped(arguments, 200)}")
            case {"type": "TOOL_CALL_RESULT", "toolCallId": call_id, "content": str(text)} if call_id in self._running:
                name, started = self._running.pop(call_id)
                error, took = _error_in(text), time.monotonic() - started
                self.calls.append((name, error))
                self._note(f"< {name} failed: {clipped(error, 300)}" if error else f"< {name} took {took:.1f}s")

    def end_line(self) -> None:
        self._say("" if self._last_text.endswith("\n") else "\n")

    def _say(self, text: str) -> None:
        self._last_text = (self._last_text + text)[-2:]
        print(text, end="", file=self._answer, flush=True)

    def _note(self, text: str) -> None:
        line = one_line(text)
        print(f"{_DIM}{line}{_PLAIN}" if self._dims_activity else line, file=self._activity, flush=True)


def _error_in(content: str) -> str:
    with suppress(InvalidInput):
        match parse_json(content):
            case {"error": str(error), "error_type": str()}:
                return error
    return ""
