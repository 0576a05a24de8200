from tests.support.agent import scripted_agent
from tests.support.daemon import running_daemon, traces_of
from tests.support.gateway import question


async def test_calls_turns_and_probes(tmp_path):
    """Calls are counted and timed under Jaeger's names and labels. No name that a caller chose is a label."""

    async def script(session):
        await session.call("get_services")
        await session.call("chosen_by_the_browser")
        await session.say("Done.")

    async with (
        scripted_agent(script) as agent,
        running_daemon(traces=traces_of(tmp_path, "shop"), ai={"agent_url": agent.url}) as daemon,
    ):
        await daemon.client.chat(question(tools=[{"name": "chosen_by_the_browser"}], runId="chosen_run"))
        await daemon.logged("turn")
        await daemon.client.failure("get_span_names")
        for name in ("chosen_at_random", "chosen_again"):
            await daemon.client.failure(name)

        for metric in ("jaeger_mcp_tool_calls_total", "jaeger_mcp_tool_duration_seconds_count"):
            counts = {
                (labels["mcp_method_name"], labels["gen_ai_tool_name"], labels["status"]): value
                for labels, value in await daemon.samples(metric)
            }
            assert counts == {
                ("tools/call", "get_services", "success"): 1,
                ("tools/call", "(ui)", "success"): 1,
                ("tools/call", "get_span_names", "error"): 1,
                ("tools/call", "(unknown)", "error"): 2,
            }
        assert await daemon.metric("jaeger_ai_turns_total", outcome="ok") == 1
        assert await daemon.metric("jaeger_ai_turns_active") == 0
        assert await daemon.metric("jaeger_ai_turn_duration_seconds_count") == 1
        assert await daemon.metric("jaeger_ai_turn_time_to_first_token_seconds_count") == 1
        assert await daemon.metric("jaeger_ai_probes_total", leg="jaeger", state="ok") >= 1
        assert await daemon.metric("jaeger_ai_leg_up", leg="jaeger") == 1
        assert "chosen" not in (await daemon.client.http.get(f"{daemon.url}/metrics")).text


async def test_legs_down_and_off():
    """A failing leg is 0 at every scrape. One that is turned off has no gauge, so no alert fires for it."""
    async with running_daemon() as daemon:
        await daemon.logged("jaeger is failing")
        for _ in range(2):
            assert await daemon.samples("jaeger_ai_leg_up") == [({"leg": "jaeger"}, 0)]
