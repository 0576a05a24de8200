"""The gateway's own traces, exported by the real process to a real Jaeger."""

import json
import secrets

import httpx2
from hypothesis import given, strategies

from jaeger_ai_gateway.observability.spans import MAX_CONTENT_BYTES, bounded_content
from tests.support.agent import scripted_agent
from tests.support.daemon import eventually, running_daemon, stored_spans, traces_of
from tests.support.gateway import question
from tests.support.spans import otlp, span

_PROMPTLY = {"OTEL_BSP_SCHEDULE_DELAY": "50"}


async def _exported(jaeger, trace_id, name):
    """The trace by span name, once the span that ends last has arrived."""
    await eventually(lambda: name in [each["name"] for each in stored_spans(jaeger, trace_id)], f"the span {name}")
    return {each["name"]: each for each in stored_spans(jaeger, trace_id)}


async def test_one_turn_is_one_trace(jaeger):
    """The request, the turn, each call and its query form one tree, though the agent passes no context."""
    (subject,) = jaeger.send(otlp([span(1, service="traced-shop")]))

    async def script(session):
        await session.call("get_trace_topology", trace_id=subject)
        await session.call("show_trace")
        await session.call("get_span_details")
        return {"stopReason": "end_turn", "usage": {"inputTokens": 12, "outputTokens": 3}}

    async with (
        scripted_agent(script) as agent,
        running_daemon(
            jaeger={"url": jaeger.url},
            ai={"agent_url": agent.url},
            environment={"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url, **_PROMPTLY},
        ) as daemon,
    ):
        await daemon.client.chat(question(tools=[{"name": "show_trace"}]))
        trace_id = (await daemon.logged("turn"))[0]["trace_id"]
        assert {entry["trace_id"] for entry in daemon.entries("tool call")} == {trace_id}
        spans = await _exported(jaeger, trace_id, "POST /api/ai/chat")
        topology = await daemon.client.call("get_trace_topology", trace_id=trace_id)

    assert [(each["path"].count("/"), each["span_name"], each["status"]) for each in topology["spans"]] == [
        (0, "POST /api/ai/chat", "Unset"),
        (1, "invoke_agent", "Unset"),
        (2, "tools/call get_trace_topology", "Unset"),
        (3, "GET /api/v3/traces/{id}", "Unset"),
        (2, "tools/call show_trace", "Unset"),
        (2, "tools/call get_span_details", "Error"),
    ]
    assert {each["service"] for each in spans.values()} == {"jaeger-ai-gateway"}
    turn = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": "thread",
        "gen_ai.usage.input_tokens": 12,
    }
    assert turn.items() <= spans["invoke_agent"]["tags"].items()
    call = {"gen_ai.operation.name": "execute_tool", "mcp.method.name": "tools/call", "error.type": "invalid_arguments"}
    assert call.items() <= spans["tools/call get_span_details"]["tags"].items()
    everything = json.dumps(spans)
    mcp_route_id = agent.sessions[0].servers[0]["url"].split("/")[-2]
    for private in ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "checkout slow", mcp_route_id):
        assert private not in everything


async def test_context_travels(jaeger, tmp_path):
    """The browser's context reaches the agent in `_meta`, and a call lands under the agent's span if it names one."""
    trace_id, agents_span = secrets.token_hex(16), secrets.token_hex(8)

    async def script(session):
        await session.mcp().call_tool("get_services", {}, meta={"traceparent": f"00-{trace_id}-{agents_span}-01"})
        foreign = f"00-{secrets.token_hex(16)}-{agents_span}-01"
        await session.mcp().call_tool("read_skill", {"path": "SKILL.md"}, meta={"traceparent": foreign})

    async with (
        scripted_agent(script) as agent,
        running_daemon(
            traces=traces_of(tmp_path, "shop"),
            ai={"agent_url": agent.url},
            telemetry={"otlp_endpoint": jaeger.ingest_url, "service_name": "named-in-the-file"},
            environment={"OTEL_SERVICE_NAME": "named-outside", **_PROMPTLY},
        ) as daemon,
    ):
        offered = {"traceparent": f"00-{trace_id}-{'a' * 16}-01", "tracestate": "vendor=1", "baggage": "team=pay"}
        await daemon.client.chat(headers=offered)
        spans = await _exported(jaeger, trace_id, "POST /api/ai/chat")

    turn = spans["invoke_agent"]
    passed_on = offered | {"traceparent": f"00-{trace_id}-{turn['id']}-01"}
    assert agent.sessions[0].received["session/prompt"]["_meta"] == passed_on
    assert spans["tools/call get_services"]["parent"] == agents_span
    assert spans["tools/call read_skill"]["parent"] == turn["id"]
    assert turn["service"] == "named-in-the-file"


async def test_content_when_asked_for(jaeger, tmp_path):
    """Arguments and results are recorded with secrets masked, and a long one is cut."""
    (tmp_path / "SKILL.md").write_text("\N{EURO SIGN}" * 40_000)
    async with running_daemon(
        traces=traces_of(tmp_path, "shop"),
        ai={"mcp": {"skills_dir": str(tmp_path)}},
        telemetry={"otlp_endpoint": jaeger.ingest_url, "record_content": True},
        environment=_PROMPTLY,
    ) as daemon:
        await daemon.client.call("read_skill", path="custom/SKILL.md")
        await daemon.client.failure("get_services", password="hunter2hunter2", url="https://me:hunter3hunter3@db/")
        read, failed = [
            (await _exported(jaeger, entry["trace_id"], name := f"tools/call {entry['tool']}"))[name]["tags"]
            for entry in daemon.entries("tool call")
        ]
    assert read["gen_ai.tool.call.arguments"] == '{"path":"custom/SKILL.md"}'
    assert read["gen_ai.tool.call.result"].startswith("[truncated] ")
    assert 65_533 < len(read["gen_ai.tool.call.result"].encode()) <= 65_536
    assert "password" in failed["gen_ai.tool.call.arguments"]
    assert "hunter" not in json.dumps(failed)


async def test_probes_make_no_traces(jaeger):
    """Even with a sampler that keeps everything, only real calls are traced."""
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url, "OTEL_TRACES_SAMPLER": "always_on"}
    service = f"gateway-{secrets.token_hex(4)}"
    async with running_daemon(
        jaeger={"url": jaeger.url}, environment={**variables, "OTEL_SERVICE_NAME": service}
    ) as daemon:
        await daemon.logged("jaeger is ok")
        await daemon.client.call("read_skill", path="SKILL.md")
        daemon.process.terminate()
        await daemon.exit_code()
    async with httpx2.AsyncClient(trust_env=False) as http:
        found = await http.get(f"{jaeger.url}/api/v3/operations", params={"service": service})
    assert [each["name"] for each in found.json()["operations"]] == ["tools/call read_skill"]


async def test_other_protocol(jaeger):
    """Asking for gRPC gets a warning that says what to do."""
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    async with running_daemon(environment=variables) as daemon:
        assert "4318" in daemon.entries("spans are sent as http/protobuf only")[0]["remedy"]


@given(strategies.integers(0, 40), strategies.text(min_size=1, max_size=60))
def test_cut_on_a_character(room, tail):
    """Content that fits is whole. Other content is the marker and as much of its start as fits."""
    text = "a" * (MAX_CONTENT_BYTES - room) + tail
    bounded = bounded_content(text)
    if len(text.encode()) <= MAX_CONTENT_BYTES:
        assert bounded == text
    else:
        assert bounded.startswith("[truncated] ")
        assert text.startswith(bounded.removeprefix("[truncated] "))
        assert MAX_CONTENT_BYTES - 4 < len(bounded.encode()) <= MAX_CONTENT_BYTES
