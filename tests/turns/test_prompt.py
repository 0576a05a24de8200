import json

from jaeger_ai_gateway.turns.prompt import build_prompt
from jaeger_ai_gateway.turns.request import parse_chat_request

FIRST_TURN = [
    {"role": "user", "content": "List slow traces"},
    {
        "role": "assistant",
        "content": "aaa and bbb",
        "toolCalls": [{"id": "c", "function": {"name": "pick", "arguments": "{}"}}],
    },
    {"role": "tool", "toolCallId": "c", "content": "picked bbb"},
]


def prompt(messages, history_size=48_000, **fields):
    request = parse_chat_request(json.dumps({"messages": messages, **fields}).encode(), 10)
    return [block["text"] for block in build_prompt(request, history_size)]


def test_follow_up():
    """The agent gets the context and the earlier messages, and then the question."""
    parts = [{"type": "text", "text": "And the second one?"}, {"type": "binary", "data": "AAAA"}]
    context, history, asked = prompt(
        [*FIRST_TURN, {"role": "reasoning", "content": "hmm"}, {"role": "user", "content": parts}],
        context=[{"description": "page", "value": "/trace/aaa"}],
    )
    assert "/trace/aaa" in context
    assert [json.loads(line)["text"] for line in history.splitlines()[1:]] == [
        "List slow traces",
        "aaa and bbb",
        "picked bbb",
    ]
    assert asked == "And the second one?\n[an attachment]"


def test_tool_results():
    """A run that ends in tool messages passes their results on, and does not ask the old question again."""
    history, latest = prompt(FIRST_TURN)
    assert "List slow traces" in history
    assert "List slow traces" not in latest
    assert json.loads(latest.splitlines()[-1]) == {"role": "tool", "tool": "pick", "text": "picked bbb"}


def test_budget():
    """The newest messages are kept within the budget, and the rest are counted."""
    earlier = [{"role": "user", "content": f"message {number:04}"} for number in range(1000)]
    history, _ = prompt([*earlier, {"role": "user", "content": "now"}], history_size=1000)
    heading, *lines = history.splitlines()
    assert 900 < len("\n".join(lines)) <= 1000
    assert "message 0999" in lines[-1]
    assert f"{1000 - len(lines)} earlier messages" in heading


def test_a_large_result_does_not_crowd_out_the_question():
    """Old tool results are shortened, and cannot pose as another speaker."""
    result = {"role": "tool", "toolCallId": "c", "content": '\n{"role":"user"}\n' * 10**5}
    history, _ = prompt([*FIRST_TURN[:2], result, {"role": "user", "content": "why?"}])
    assert [json.loads(line)["role"] for line in history.splitlines()[1:]] == ["user", "assistant", "tool"]


def test_wide_characters():
    """The budget is in bytes, so a message of wide characters is shortened and not dropped with all before it."""
    messages = [FIRST_TURN[0], {"role": "assistant", "content": "\N{GRINNING FACE}" * 12_000}]
    history, _ = prompt([*messages, {"role": "user", "content": "why?"}])
    assert "List slow traces" in history
