"""`sidecar --offline` behind a real gateway."""

import json
import re
import secrets

from jaeger_ai_gateway.sidecar.offline.agent import OFFLINE_AGENT
from tests.support.gateway import calls_of, question, text_of
from tests.support.sidecars import gateway_with, ui_tool
from tests.support.spans import otlp, span, span_id, trace_id_of, write_traces

GOOD, BAD = "a1" * 16, "b2" * 16
UI_TOOLS = [ui_tool(name) for name in ("show_trace", "highlight_spans", "get_selection")]


def request(*, suffix="", **fault):
    return [
        span(1, end=fault.get("end", 20) + 10, service=f"till{suffix}", name="sell"),
        span(2, 1, 1, 3, service=f"printer{suffix}", name="print"),
        span(3, 1, **{"start": 5, "end": 20, "service": f"ledger{suffix}", "name": "book", **fault}),
    ]


def offline(tmp_path, **fault):
    documents = otlp(request(), GOOD), otlp(request(**fault), BAD)
    return gateway_with(OFFLINE_AGENT, traces=[write_traces(tmp_path / "traces.json", *documents)])


async def answer(gateway, text):
    events = await gateway.chat(question(text))
    assert events[-1]["type"] == "RUN_FINISHED", events[-1]
    return text_of(events)


def arguments_of(events, name):
    (call_id,) = (event["toolCallId"] for event in events if event.get("toolCallName") == name)
    return next(json.loads(event["delta"]) for event in events if "delta" in event and call_id in event.values())


async def test_trace(tmp_path):
    """A trace id gets that trace's diagnosis, shown and highlighted in the browser."""
    async with offline(tmp_path, end=900) as gateway:
        events = await gateway.chat(question(f"what is wrong with {BAD}?", tools=UI_TOOLS))
        assert "Nothing in it stands out" in await answer(gateway, GOOD)

    assert calls_of(events) == ["get_services", "diagnose_trace", "show_trace", "highlight_spans"]
    assert arguments_of(events, "highlight_spans") == {"trace_id": BAD, "span_ids": [span_id(3)]}
    assert "**Slow span**: `book` in `ledger`" in text_of(events)
    assert f"[`{BAD}`]({gateway.url}/api/ai/console?trace={BAD})" in text_of(events)
    assert "Rule-based" in text_of(events)


async def test_two_traces(tmp_path):
    """Two ids are compared, the first against the second."""
    async with offline(tmp_path, end=900) as gateway:
        assert "| `book` in `ledger` | 1 to 1 | 15ms to 895ms |" in await answer(gateway, f"{BAD} vs {GOOD}")


async def test_keeps_to_the_service(tmp_path):
    """A fault below a service is its cause. One beside it, in the same trace, is not."""
    async with offline(tmp_path, end=900, error="disk full") as gateway:
        assert (await answer(gateway, "why is till slow?")).startswith("**The time goes to `book` in `ledger`.**")
        assert (await answer(gateway, "errors in till?")).startswith("**The errors start at `book` in `ledger`.**")
        assert "`book` in `ledger`.**" in await answer(gateway, "is anything wrong?")
        for text in "why is printer slow?", "errors in printer?", "printer":
            assert "ledger" not in await answer(gateway, text)


async def test_nothing_wrong(tmp_path):
    """On healthy traces it invents nothing."""
    async with offline(tmp_path) as gateway:
        assert "I see no clear delay" in await answer(gateway, "what is slow?")
        assert "I found no failed span" in await answer(gateway, "any errors?")
        assert "I see no change" in await answer(gateway, "what changed?")
        assert "no service that I know" in await answer(gateway, "why is basket slow?")
        assert "| `till` | `ledger` | 2 |" in await answer(gateway, "who calls ledger?")


async def test_says_what_it_is(tmp_path):
    """A question that it cannot place gets what it can answer, and the real services."""
    async with offline(tmp_path) as gateway:
        text = await answer(gateway, "write me a poem")
    assert "rule-based" in text
    assert "What changed?" in text
    assert "`ledger`, `printer`, `till`" in text


async def test_selection(tmp_path):
    """A question about this span goes to whatever the browser says is selected."""

    async def ask(selection):
        abilities = {"jaeger": {"resultTools": ["get_selection"]}}
        events = []
        async with gateway.turn(question("explain this span", tools=UI_TOOLS, forwardedProps=abilities)) as stream:
            async for event in stream:
                events.append(event)
                if event["type"] == "CUSTOM":
                    call = {key: event["value"][key] for key in ("runId", "toolCallId")}
                    await gateway.http.post(f"{gateway.url}/api/ai/tool-result", json={**call, "content": selection})
        return text_of(events)

    async with offline(tmp_path, end=900, attributes={"table": "sales"}) as gateway:
        selected = await ask({"trace_id": BAD, "span_ids": [span_id(3)]})
        assert "took 895ms, 98% of the trace" in selected
        assert "| `table` | `sales` |" in selected
        assert "`sell` in `till` took 910ms" in await ask({"trace_id": BAD, "span_ids": []})
        assert "No trace is open" in await ask({"span_ids": []})


async def test_span_text_stays_text(tmp_path):
    """Names and messages cannot add a link, an image, HTML, a heading or a terminal escape to the answer."""
    markup = "`|\n# ![a](http://x.example/a) [b](/b) <img src=x> www.x.example \x1b[2J"
    async with offline(tmp_path, name=markup, error=markup) as gateway:
        text = await answer(gateway, "what is failing?")

    assert "x.example" in text
    assert "\x1b" not in text
    outside_code = re.sub(r"\\.|`[^`\n]*`", "", text).replace(f"[]({gateway.url}/api/ai/console?trace={BAD})", "")
    assert not re.search(r"[\[\]<>`]|x\.example|^#", outside_code, re.MULTILINE)
    assert "|" not in outside_code


async def test_tool_failure(tmp_path):
    """A tool's failure is passed on as one."""
    async with offline(tmp_path) as gateway:
        assert "`diagnose_trace` failed" in await answer(gateway, "c3" * 16)
    async with gateway_with(OFFLINE_AGENT) as gateway:
        assert "`get_services` failed" in await answer(gateway, "what is slow?")


async def test_real_jaeger(jaeger):
    """It works on a real Jaeger as on files."""
    suffix = secrets.token_hex(3)
    bad = otlp(request(suffix=suffix, end=900, error="disk full"))
    jaeger.send(otlp(request(suffix=suffix)), bad)
    async with gateway_with(OFFLINE_AGENT, jaeger={"url": jaeger.url}) as gateway:
        for text in f"why is till{suffix} slow?", f"errors in till{suffix}?":
            said = await answer(gateway, text)
            assert f"`book` in `ledger{suffix}`.**" in said
            assert f"{gateway.url}/trace/{trace_id_of(bad)}" in said


async def test_silence(tmp_path):
    """Whatever is asked about a service whose traces have stopped, that comes first, and once."""
    documents = [otlp(request(), start_ns=(10**9 + 18 * n) * 10**9) for n in range(20)]
    documents.append(otlp([span(1, service="other")], start_ns=(10**9 + 1500) * 10**9))
    async with gateway_with(OFFLINE_AGENT, traces=[write_traces(tmp_path / "t.json", *documents)]) as gateway:
        for text in "why is till slow?", "errors in till?", "what changed?", "till":
            said = await answer(gateway, text)
            assert said.startswith("**Traces have stopped coming.**") and said.count("No traces have come") == 1


async def test_http_codes(tmp_path):
    """New HTTP error codes are errors, though no span has that status."""
    spans = [request(attributes={"http.status_code": 200 if n < 30 else 429}) for n in range(60)]
    documents = [otlp(each, start_ns=(10**9 + n) * 10**9) for n, each in enumerate(spans)]
    async with gateway_with(OFFLINE_AGENT, traces=[write_traces(tmp_path / "t.json", *documents)]) as gateway:
        said = await answer(gateway, "errors in till?")
    assert said.startswith("**The errors start at `book` in `ledger`.**") and "status 429" in said
