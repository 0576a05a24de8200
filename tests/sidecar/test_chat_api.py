import pytest

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sidecar.model.chat_api import ChatReply
from jaeger_ai_gateway.sidecar.model.reply import MAX_CALLS, MAX_REPLY_LENGTH
from tests.support.models import SIGNATURE, chunk


def fragment(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def reply_of(chunks):
    reply = ChatReply()
    for each in chunks:
        reply.add(each)
    return reply


@pytest.mark.parametrize(
    "chunks",
    [
        [fragment("a", '{"x"', index=0, id="1"), fragment("b", "", index=1, id="2"), fragment(None, ":1}", index=0)],
        [fragment("a", '{"x"', id="1"), fragment(None, ":1}"), fragment("b", "{}", id="2")],
        [fragment("a", '{"x":1}', index=0, id="1"), fragment("b", "{}", index=0, id="2")],
        [fragment("a", '{"x":1}', index=0, id=""), fragment("b", "null", index=0, id="")],
        [fragment("a", {"x": 1}, index=0, id="same"), fragment("b", None, index=1, id="same")],
        [fragment("a", '{"x"', index=0, id="1"), fragment("a", ":1}", index=0, id="1"), fragment("b", index=1)],
    ],
    ids=["interleaved", "no-index", "index-repeats", "no-id", "id-repeats", "head-repeats"],
)
def test_calls(chunks):
    """Each server's way of streaming two calls gives the same two, with ids of their own."""
    calls = reply_of(chunks).calls
    assert [(call.name, call.arguments()) for call in calls] == [("a", {"x": 1}), ("b", {})]
    assert len({call.id for call in calls} - {""}) == 2


def test_sent_back():
    """A signature that comes by itself, and reasoning, go back as they came."""
    late = chunk(tool_calls=[{"extra_content": SIGNATURE}])
    message = reply_of([chunk(reasoning_content="Hm"), fragment("a", "{}", id="1"), late]).as_sent_back()
    assert message["reasoning_content"] == "Hm"
    assert [call["extra_content"] for call in message["tool_calls"]] == [SIGNATURE]


def test_limits():
    """A model that runs away is stopped."""
    with pytest.raises(InvalidInput, match="tool calls"):
        reply_of(fragment("a", index=number) for number in range(MAX_CALLS + 1))
    with pytest.raises(InvalidInput, match="longer than"):
        reply_of([chunk(content="a" * (MAX_REPLY_LENGTH // 2))] * 3)
