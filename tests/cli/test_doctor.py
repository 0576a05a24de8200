from tests.support.agent import scripted_agent
from tests.support.daemon import run_command, traces_of
from tests.support.gateway import running_gateway
from tests.support.programs import free_port


async def _list_services(session):
    await session.call("get_services")
    await session.say("One.")


async def _examine(url, *flags):
    """The exit code, the state of each line, and the whole text."""
    done = await run_command("doctor", "--url", url, *flags)
    findings = [line.split() for line in done.stdout.splitlines() if not line.startswith(" ")]
    return done.returncode, {name: state for state, name, *_ in findings}, done.stdout


async def test_all_well(jaeger):
    """It goes through each leg and ends with a real turn."""
    async with (
        scripted_agent(_list_services) as agent,
        running_gateway(
            jaeger={"url": jaeger.url}, ai={"agent_url": agent.url, "health_check_timeout": "1m"}
        ) as gateway,
    ):
        exit_code, states, _ = await _examine(gateway.url)
    assert (exit_code, len(agent.sessions)) == (0, 1)
    assert list(states.items()) == [
        (name, "ok") for name in ("gateway", "jaeger", "agent", "base_url", "tools", "turn")
    ]


async def test_all_down():
    """Each failure comes with the key that mends it."""
    nowhere = f"127.0.0.1:{free_port()}"
    async with running_gateway(
        ai={"agent_url": f"ws://{nowhere}", "mcp": {"base_url": f"http://{nowhere}"}},
        external_servers={"books": {"url": f"http://{nowhere}", "tools": {"search": {}}}},
    ) as gateway:
        exit_code, states, text = await _examine(gateway.url)
    failing = dict.fromkeys(("jaeger", "agent", "base_url", "external:books", "tools"), "FAIL")
    assert (exit_code, states) == (1, {"gateway": "ok", **failing, "turn": "skip"})
    for key in ("jaeger.url", "ai.agent_url", "ai.mcp.base_url", "external_servers.books"):
        assert any(key in line for line in text.splitlines() if "To mend it" in line)


async def test_only_mcp(tmp_path):
    """Chat that is turned off is no failure."""
    async with running_gateway(traces=traces_of(tmp_path, "shop")) as gateway:
        exit_code, states, _ = await _examine(gateway.url)
    assert (exit_code, states["agent"], states["turn"]) == (0, "off", "skip")


async def test_answer_without_data(tmp_path):
    """An agent that calls no tool fails the turn, though every probe passes or is turned off."""

    async def make_it_up(session):
        await session.say("Seven.")

    async with (
        scripted_agent(make_it_up) as agent,
        running_gateway(
            traces=traces_of(tmp_path, "shop"), ai={"agent_url": agent.url, "health_check_interval": "0"}
        ) as gateway,
    ):
        exit_code, states, text = await _examine(gateway.url)
    assert (exit_code, states["base_url"], states["turn"]) == (1, "ok", "FAIL")
    assert "ai.mcp.base_url" in text


async def test_no_gateway():
    """It says how to start one."""
    exit_code, states, text = await _examine(f"http://127.0.0.1:{free_port()}")
    assert (exit_code, states) == (69, {"gateway": "FAIL"})
    assert "systemctl start" in text


async def test_needs_a_token(tmp_path):
    """Without one it says so. With one that lacks a scope, it skips what the caller may not try."""
    (token_file := tmp_path / "token").write_text("secret")
    async with (
        scripted_agent(_list_services) as agent,
        running_gateway(
            traces=traces_of(tmp_path, "shop"),
            ai={"agent_url": agent.url},
            auth={"tokens": [{"name": "ide", "token": "secret", "scopes": ["telemetry"]}]},
        ) as gateway,
    ):
        exit_code, _, text = await _examine(gateway.url)
        assert exit_code == 77
        assert "--token-file" in text
        exit_code, states, _ = await _examine(gateway.url, "--token-file", token_file)
        assert (exit_code, states["tools"], states["turn"]) == (0, "ok", "skip")
