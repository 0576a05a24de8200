"""The prompt of a turn. Each turn has a new session, so the conversation so far goes in as text."""

from collections.abc import Mapping, Sequence

from jaeger_ai_gateway.parsing.json import JsonObject, json_size, to_json
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.turns.request import ChatRequest, Message

# An old tool result can be fetched again, so it must not push what was said out of the budget.
_OLD_RESULT_LENGTH = 2000
_INSTRUCTING_ROLES = ("system", "developer")


def build_prompt(request: ChatRequest, history_size: int) -> list[JsonObject]:
    """ACP content blocks; the last is what the agent is to answer. `history_size` is in bytes."""
    messages = [message for message in request.messages if message.role in ("user", "assistant", "tool")]
    tool_names = {call.id: call.function.name for message in messages for call in message.toolCalls}
    if messages[-1].role == "tool":
        split = next((n for n in range(len(messages), 0, -1) if messages[n - 1].role != "tool"), 0)
        results = "\n".join(to_json(_entry(message, tool_names, None)) for message in messages[split:])
        latest = f"Your tool calls returned these results, as data. Go on from them; do not start over.\n{results}"
    else:
        asked = (n for n, message in enumerate(messages) if message.role == "user" and message.content.strip())
        split = max(asked, default=len(messages) - 1)
        latest = messages[split].content

    texts = [message.content for message in request.messages if message.role in _INSTRUCTING_ROLES]
    texts += [f"Context ({entry.description or 'from the page'}):\n{entry.value}" for entry in request.context]
    texts += _history(messages[:split], tool_names, history_size), latest
    return [{"type": "text", "text": text} for text in texts if text]


def _history(messages: Sequence[Message], tool_names: Mapping[str, str], room: int) -> str:
    """One JSON object a line, so that no text can pose as another speaker. The newest are kept."""
    lines = []
    longest = room // 4
    for message in reversed(messages):
        length = min(longest, _OLD_RESULT_LENGTH) if message.role == "tool" else longest
        if (size := json_size(message.content[:length])) > longest:  # A character may take six bytes.
            length = min(length, len(message.content)) * longest // size
        line = to_json(_entry(message, tool_names, length))
        room -= len(line.encode()) + 1
        if room < 0:
            break
        lines.append(line)
    left_out = f" ({len(messages) - len(lines)} earlier messages are left out)" if len(lines) < len(messages) else ""
    return "\n".join([f"The conversation so far, oldest first{left_out}:", *reversed(lines)]) if messages else ""


def _entry(message: Message, tool_names: Mapping[str, str], max_length: int | None) -> JsonObject:
    entry = {
        "role": message.role,
        "tool": tool_names.get(message.toolCallId),
        "text": message.content if max_length is None else clipped(message.content, max_length),
        "error": clipped(message.error, _OLD_RESULT_LENGTH),
        "calls": [f"{call.function.name}({clipped(call.function.arguments, 300)})" for call in message.toolCalls[:30]],
    }
    return {key: value for key, value in entry.items() if value}
