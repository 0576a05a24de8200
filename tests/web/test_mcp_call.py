"""A call that skips the SDK's manager is answered as the manager would answer it."""

import json

import trio
from starlette.responses import PlainTextResponse

from jaeger_ai_gateway.web import mcp
from tests.support.gateway import running_gateway
from tests.support.servers import answering, serving
from tests.support.spans import otlp, span, write_traces

HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
ERRORS = {"name": "get_trace_errors", "arguments": {"trace_id": "1"}}


def call(params=ERRORS, **fields):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params, **fields})


async def test_as_the_manager(tmp_path, monkeypatch):
    """Results and refusals are the same on both ways, in every handshake revision."""
    revisions = "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01"
    requests = [
        *(("POST", call(), {"mcp-protocol-version": revision}) for revision in revisions),
        *(("POST", call(id=request_id), {}) for request_id in (0, "", "a", 2**70, True, 1.5, None, [])),
        *(("POST", call({**ERRORS, **odd}), {}) for odd in ({"arguments": []}, {"_meta": 1}, {"name": "nothing"})),
        ("POST", call({**ERRORS, "arguments": {}, "_meta": {"progressToken": 1}}), {}),
        ("POST", call(jsonrpc="1.0"), {}),
        ("POST", call(), {"content-type": "text/plain"}),
        ("POST", call(), {"accept": "text/html"}),
        ("DELETE", call(), {}),
    ]

    async def answers():
        replies = [
            await gateway.http.request(method, f"{gateway.url}/api/ai/mcp/", content=body, headers=HEADERS | headers)
            for method, body, headers in requests
        ]
        return [(reply.status_code, reply.json() if reply.text.startswith("{") else reply.text) for reply in replies]

    traces = write_traces(tmp_path / "t.json", otlp([span(1, error="\N{SNOWMAN}")], "1".zfill(32)))
    async with running_gateway(traces=[traces]) as gateway:
        direct = await answers()
        monkeypatch.setattr(mcp, "is_single_exchange", lambda *_: False)
        assert direct == await answers()
    assert {status for status, _ in direct} == {200, 400, 405, 406}


async def test_leaving(logs):
    """A client that leaves cancels its call."""
    asked = trio.Event()

    async def jaeger(request):
        if request.url.path.endswith("01"):
            asked.set()
            await trio.sleep_forever()
        return PlainTextResponse('{"data": []}')

    async with serving(answering(jaeger)) as url, running_gateway(jaeger={"url": url}) as gateway:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: gateway.http.post(f"{gateway.url}/api/ai/mcp/", content=call(), headers=HEADERS))
            await asked.wait()
            nursery.cancel_scope.cancel()
        await trio.testing.wait_all_tasks_blocked(0.1)
        assert [entry["outcome"] for entry in logs if entry["event"] == "tool call"] == ["cancelled"]
