"""The main job, with every peer real but the model."""

import secrets
import sys

import pytest

from tests.support.ag_ui import in_both_clients, judge
from tests.support.gateway import gateway_process
from tests.support.programs import REPOSITORY, free_port, running
from tests.support.spans import otlp, span


@pytest.fixture(scope="module")
def gateway(jaeger):
    port = free_port()
    with (
        running([sys.executable, "-m", "tests.support.sdk_agent", port], port, cwd=REPOSITORY),
        gateway_process(jaeger={"url": jaeger.url}, ai={"agent_url": f"ws://127.0.0.1:{port}/acp"}) as process,
    ):
        yield process


@in_both_clients
async def test_a_whole_turn(ag_ui_client, jaeger, gateway):
    """A real client asks; an agent on the ACP SDK reads a real Jaeger and calls a UI tool; each call shows once."""
    checkout, culprit = secrets.token_hex(4), secrets.token_hex(4)
    _, slow = jaeger.send(
        otlp([span(1, None, 0, 30, service=checkout)]),
        otlp([span(1, None, 0, 900, service=checkout), span(2, 1, 20, 880, service=culprit)]),
    )
    asked = {"id": "1", "role": "user", "content": f"why so slow: {checkout}"}
    tool = {"name": "open_trace", "description": "Opens a trace.", "parameters": {"type": "object"}}
    (verdict,) = await judge(
        ag_ui_client, [{"url": f"{gateway.url}/api/ai/chat", "messages": [asked], "tools": [tool]}]
    )
    messages = verdict["messages"]
    calls = [call["function"] for message in messages for call in message.get("toolCalls", ())]
    assert [call["name"] for call in calls] == ["search_traces", "get_critical_path", "open_trace"]
    assert slow in calls[-1]["arguments"]
    assert sum(message["role"] == "tool" for message in messages) == 2
    assert messages[-1]["content"] == f"{culprit} in {slow}"
