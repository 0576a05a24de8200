"""From what happens in a turn to AG-UI events. No I/O: each method returns the events to send.

The rules that clients enforce, and that this class keeps for any input:
- RUN_STARTED comes first, exactly one final event comes last, and nothing is open by then.
- Text or reasoning is closed before anything else starts. Each new stretch gets a new id, or clients would draw it
  above the tool calls in between.
- Every call but a UI tool's gets a result, or clients show it as running for good.
- No field is null.
"""

import itertools
from collections import Counter
from typing import Literal

import attrs

from jaeger_ai_gateway.parsing.json import JsonObject, to_json
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.tools.tool import Outcome, ToolResult
from jaeger_ai_gateway.turns.announced import AnnouncedTools

Events = list[JsonObject]
_Stretch = Literal["TEXT", "REASONING"]

_CHUNK_KINDS: dict[str, _Stretch] = {"agent_message_chunk": "TEXT", "agent_thought_chunk": "REASONING"}
# The agent's own calls that one turn keeps track of. Later ones are not shown.
_MAX_REPORTED_CALLS = 10_000


@attrs.define
class _ReportedCall:
    fields: JsonObject = attrs.field(factory=dict)  # An update carries only what changed.
    shown_as: str = ""
    is_over: bool = False


class Translator:
    def __init__(self, thread_id: str, run_id: str, id_prefix: str) -> None:
        """`id_prefix` makes the ids of messages unique in the thread."""
        self._run = {"threadId": thread_id, "runId": run_id}
        self._ids = (f"{id_prefix}-{number}" for number in itertools.count(1))
        self._plan_id = f"{id_prefix}-plan"
        self._open: tuple[_Stretch, str, object] | None = None  # Its kind, its id, and the agent's id for it.
        self._has_spoken = False
        self._awaiting_arguments: dict[str, JsonObject] = {}
        self._awaiting_result: dict[str, None] = {}
        self._reported: dict[str, _ReportedCall] = {}
        self._routed: Counter[str] = Counter()  # Calls that the router showed and whose ACP copy is still to end.
        self.announced = AnnouncedTools({})
        self.unapproved: set[str] = set()  # Calls that the user was asked about, and has not approved.

    def started(self) -> Events:
        return [{"type": "RUN_STARTED", **self._run}]

    def notice(self, text: str) -> Events:
        """A message of the gateway's own."""
        # Some clients join all of a run's text, so it keeps its distance on both sides.
        paragraph = f"\n\n{text}\n\n" if self._has_spoken else f"{text}\n\n"
        return self._close() + self._chunk("TEXT", paragraph, None) + self._close()

    def update(self, update: JsonObject) -> Events:
        """An ACP `session/update`. Unknown kinds are ignored, as the protocol asks."""
        match update:
            case {"sessionUpdate": "agent_message_chunk" | "agent_thought_chunk" as kind, "content": content}:
                return self._chunk(_CHUNK_KINDS[kind], _text_of(content), update.get("messageId"))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str()}:
                return self._reported_call(update)
            case {"sessionUpdate": "plan", "entries": list(entries)}:
                plan = {"messageId": self._plan_id, "activityType": "plan", "content": {"entries": entries}}
                return [*self._close(), {"type": "ACTIVITY_SNAPSHOT", **plan}]
        return []

    def known_fields(self, call_id: object) -> JsonObject:
        """All that the agent has reported of a call."""
        call = self._reported.get(str(call_id))
        return call.fields if call else {}

    def routed_call(self, call_id: str, name: str, arguments: JsonObject, *, gets_result: bool) -> Events:
        """A call that passed the router, which knows its exact name and arguments."""
        self._routed[name] += 1
        if gets_result:
            self._awaiting_result[call_id] = None
        return self._start_call(call_id, name) + self._end_call(call_id, arguments)

    def result(self, call_id: str, content: str) -> Events:
        if call_id not in self._awaiting_result:
            return []
        del self._awaiting_result[call_id]
        result = {"messageId": next(self._ids), "toolCallId": call_id, "content": content, "role": "tool"}
        return [*self._close(), *self._end_reported(call_id), {"type": "TOOL_CALL_RESULT", **result}]

    def cut_off(self, call_id: str) -> Events:
        """The result of a call that was cancelled. Only one that was never approved is known to have done nothing."""
        rest = " before it could run." if call_id in self.unapproved else ". It may have run."
        return self.result(call_id, _failure_content("cancelled", f"The call was cut off{rest}"))

    def custom(self, name: str, value: JsonObject) -> Events:
        return [{"type": "CUSTOM", "name": name, "value": value}]

    def finished(self, result: JsonObject) -> Events:
        # Without this outcome, Jaeger UI's runtime starts another run by itself after a UI tool.
        return [
            *self._close_all(),
            {"type": "RUN_FINISHED", **self._run, "result": result, "outcome": {"type": "success"}},
        ]

    def failed(self, code: str, message: str) -> Events:
        # Jaeger UI's runtime hides RUN_ERROR, so the reason is also said in the chat.
        return [*self._close_all(), *self.notice(message), {"type": "RUN_ERROR", "message": message, "code": code}]

    def _chunk(self, kind: _Stretch, text: str, agent_id: object) -> Events:
        if not text:
            return []
        events: Events = []
        if self._open is None or self._open[0] != kind or self._open[2] != agent_id:
            events = self._close()
            self._has_spoken |= kind == "TEXT"
            self._open = kind, next(self._ids), agent_id
            if kind == "REASONING":
                events.append({"type": "REASONING_START", "messageId": self._open[1]})
            role = "assistant" if kind == "TEXT" else "reasoning"
            events.append({"type": f"{kind}_MESSAGE_START", "messageId": self._open[1], "role": role})
        events.append({"type": f"{kind}_MESSAGE_CONTENT", "messageId": self._open[1], "delta": text})
        return events

    def _close(self) -> Events:
        if self._open is None:
            return []
        (kind, message_id, _), self._open = self._open, None
        types = [f"{kind}_MESSAGE_END", *(["REASONING_END"] if kind == "REASONING" else [])]
        return [{"type": each, "messageId": message_id} for each in types]

    def _close_all(self) -> Events:
        events = self._close()
        for call_id in list(self._awaiting_result):
            events += self.cut_off(call_id)
        return events

    def _reported_call(self, update: JsonObject) -> Events:
        if update["toolCallId"] not in self._reported and len(self._reported) >= _MAX_REPORTED_CALLS:
            return []
        call = self._reported.setdefault(update["toolCallId"], _ReportedCall())
        if call.is_over:
            return []
        fields = call.fields = merged_call(call.fields, update)
        call.is_over = fields.get("status") in ("completed", "failed")
        events: Events = []
        if not call.shown_as:
            own_tool = self.announced.own_tool(fields)
            # The router shows the calls that reach it. One that never did is shown from the agent's report.
            if own_tool and not call.is_over:
                return []
            if own_tool and self._routed[own_tool] > 0:
                self._routed[own_tool] -= 1
                call.fields = {}
                return []
            call.shown_as = next(self._ids)
            self._awaiting_result[call.shown_as] = None
            self._awaiting_arguments[call.shown_as] = {}
            events += self._start_call(
                call.shown_as, own_tool or str(fields.get("name") or fields.get("title") or "tool")
            )
        if call.shown_as in self._awaiting_arguments and (given := fields.get("rawInput")):
            self._awaiting_arguments[call.shown_as] = given if isinstance(given, dict) else {"input": given}
            if fields.get("status") == "in_progress":
                events += self._end_reported(call.shown_as)
        if call.is_over:
            events += self.result(call.shown_as, _reported_result(fields))
            call.fields = {}
        return events

    def _start_call(self, call_id: str, name: str) -> Events:
        return [*self._close(), {"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": clipped(name, 200)}]

    def _end_reported(self, call_id: str) -> Events:
        arguments = self._awaiting_arguments.pop(call_id, None)
        return [] if arguments is None else self._end_call(call_id, arguments)

    def _end_call(self, call_id: str, arguments: JsonObject) -> Events:
        return [
            {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": to_json(arguments)},
            {"type": "TOOL_CALL_END", "toolCallId": call_id},
        ]


def merged_call(known: JsonObject, update: JsonObject) -> JsonObject:
    merged = known | {key: value for key, value in update.items() if value is not None}
    if isinstance(known.get("_meta"), dict) and isinstance(merged["_meta"], dict):
        merged["_meta"] = known["_meta"] | merged["_meta"]
    return merged


def _failure_content(outcome: Outcome, message: str) -> str:
    """AG-UI cannot mark a result as failed, so a failure has the form of the router's own."""
    return to_json(ToolResult.failed(outcome, message).data)


def _text_of(content: object) -> str:
    match content:
        case {"type": "text", "text": str(text)} | {"type": "content", "content": {"text": str(text)}}:
            return text
    return ""


def _reported_result(fields: JsonObject) -> str:
    blocks, raw = fields.get("content"), fields.get("rawOutput", "")
    text = "\n".join(filter(None, map(_text_of, blocks))) if isinstance(blocks, list) else ""
    text = text or (raw if isinstance(raw, str) else to_json(raw))
    return (
        _failure_content("tool_error", text or "The call failed.") if fields["status"] == "failed" else text or "Done."
    )
