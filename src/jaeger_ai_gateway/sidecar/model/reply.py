"""A model's reply as it is put together, whichever API streams it. No I/O."""

from abc import ABC, abstractmethod
from enum import Enum, auto

import attrs

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, parse_json, to_json

MAX_REPLY_LENGTH = 4 * 1024 * 1024  # Characters. The longest replies that providers allow are an eighth of that.
MAX_CALLS = 128


class Ending(Enum):
    FINISHED = auto()  # With an answer, or with calls.
    CUT = auto()
    REFUSED = auto()
    MALFORMED_CALL = auto()
    UNKNOWN = auto()


# Compatible servers often pass on their own provider's word. Any other reason may be a failure.
_FINISH_REASONS = {
    Ending.FINISHED: "stop tool_calls function_call completed end_turn tool_use stop_sequence eos eos_token",
    Ending.CUT: "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    Ending.REFUSED: "content_filter refusal safety recitation blocklist prohibited_content spii",
    Ending.MALFORMED_CALL: "malformed_function_call unexpected_tool_call",
}
_ENDINGS = {reason: ending for ending, reasons in _FINISH_REASONS.items() for reason in reasons.split()}


class StreamedError(Exception):
    """The server reported a failure after it had begun to answer."""

    def __init__(self, body: JsonObject) -> None:
        self.body = body


@attrs.define
class Call:
    name: str = ""
    id: str = ""
    fragments: list[str] = attrs.field(factory=list)

    @property
    def text(self) -> str:
        return "".join(self.fragments)

    def arguments(self) -> JsonObject:
        """Raises `InvalidInput`."""
        value = parse_json(self.text.strip() or "{}")
        if not isinstance(value, dict | None):
            raise InvalidInput("not a JSON object")
        return value or {}

    def as_sent_back(self) -> JsonObject:
        try:
            arguments = self.arguments()
        except InvalidInput:
            arguments = {}  # Servers parse the history, and would refuse it.
        return {"name": self.name or "unnamed", "arguments": to_json(arguments)}


class Reply(ABC):
    """A subclass for each API knows how to ask for a reply, and how to read it."""

    path: str  # Below the base URL.

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.finish_reason = ""
        self.model = ""
        self.input_tokens = 0
        self.output_tokens = 0
        self._text: list[str] = []
        self._length = 0

    @staticmethod
    @abstractmethod
    def request(messages: list[JsonObject], functions: list[JsonObject]) -> JsonObject:
        """The request's fields for a transcript's messages and the declared tools."""

    @abstractmethod
    def add(self, event: object) -> tuple[str, str]:
        """Returns the new reasoning and the new text. Raises `InvalidInput` or `StreamedError`."""

    @abstractmethod
    def as_sent_back(self) -> JsonObject:
        """The reply as a message of the transcript."""

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def ending(self) -> Ending:
        # Gemini may give a kind and then its own reason, as in `function_call_filter: MALFORMED_FUNCTION_CALL`.
        kind, _, detail = self.finish_reason.lower().partition(": ")
        return _ENDINGS.get(kind) or _ENDINGS.get(detail, Ending.UNKNOWN)

    def _add_call(self, call: Call) -> None:
        if len(self.calls) >= MAX_CALLS:
            raise InvalidInput(f"has more than {MAX_CALLS} tool calls")
        self.calls.append(call)

    def _append(self, parts: list[str], text: str) -> None:
        self._count(len(text))
        if text:
            parts.append(text)

    def _count(self, length: int) -> None:
        self._length += length
        if self._length > MAX_REPLY_LENGTH:
            raise InvalidInput(f"is longer than {MAX_REPLY_LENGTH} characters")
