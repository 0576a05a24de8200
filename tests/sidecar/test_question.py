import json

import pytest

from jaeger_ai_gateway.sidecar.offline.question import Question, read_question

SERVICES = ["cart", "cart-db", "Payment API", "shippingservice", "error-reporter"]
A, B, C = "a1" * 16, "b2" * 16, "c3" * 8


def history(*texts):
    lines = [json.dumps({"role": ("user", "assistant")[at % 2], "text": text}) for at, text in enumerate(texts)]
    return "\n".join(["The conversation so far, oldest first:", *lines])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why is CART slow?", Question(topic="slowness", service="cart")),
        ("errors in cart-db in the last 15 minutes", Question(topic="errors", service="cart-db", since="-15m")),
        ("payment api p99, past hour", Question(topic="slowness", service="Payment API", since="-1h")),
        ("what changed for shipping?", Question(topic="changes", service="shippingservice")),
        ("is error-reporter slow", Question(topic="slowness", service="error-reporter")),
        ("cart takes over 500 ms, why so slow", Question(topic="slowness", service="cart")),
        ("did cart slow down?", Question(topic="slowness", service="cart")),
        ("cart returns 503", Question(topic="errors", service="cart")),
        ("Which services are slow?", Question(topic="slowness")),
        ("Which services are there?", Question(topic="services")),
        ("cartography", Question()),
        (A.upper(), Question(trace_ids=(A,))),
        (f"http://jaeger/trace/{C}?uiFind=x", Question(trace_ids=(C,))),
        (f"span {C} of trace 7fa3", Question(trace_ids=("7fa3",))),
        (f"compare {A} with {B}", Question(trace_ids=(A, B))),
        ("Why is this span slow?", Question(topic="slowness", is_about_selection=True)),
    ],
)
def test_by_itself(text, expected):
    """The words give the topic, the service, the period and the ids."""
    assert read_question([text], SERVICES) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("And the second one?", Question(trace_ids=(B,))),
        ("open the last", Question(trace_ids=(B,))),
        ("tell me more", Question(trace_ids=(A,))),
        ("what about shipping?", Question(topic="slowness", service="shippingservice")),
        ("is it failing too?", Question(topic="errors", service="cart")),
        ("and in the last 5 min?", Question(topic="slowness", service="cart", since="-5m")),
        ("What is failing?", Question(topic="errors")),
        ("Are there errors?", Question(topic="errors")),
        ("help", Question()),
    ],
)
def test_follow_up(text, expected):
    """A follow-up takes what it leaves out from the conversation, and a new question takes nothing."""
    said = history("Why is cart slow?", f"1. Span `{C}` in trace [`{A}`](x).\n2. See trace `{B}`.")
    assert read_question([said, text], SERVICES) == expected


def test_page_context():
    """The trace that the page names is what "this trace" means."""
    question = read_question([f"Context (trace_id):\n{A}", "explain this trace"], SERVICES)
    assert question == Question(is_about_selection=True, page_trace_id=A)
