import os
import socket

import pytest

from tests.support.daemon import run_command
from tests.support.programs import free_port

_SLOW_TO_IMPORT = {"mcp", "pydantic", "hypercorn", "opentelemetry", "structlog", "openai", "cattrs"}


@pytest.mark.parametrize(
    ("words", "also_not"),
    [(["--help"], {"trio", "httpx2"}), (["call"], set()), (["ask", "why?"], set()), (["doctor"], set())],
)
async def test_light_imports(words, also_not):
    """The commands that people type again and again load nothing of the daemon."""
    flags = ["--url", f"127.0.0.1:{free_port()}"]
    done = await run_command(*words, *flags, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jaeger_ai_gateway.cli.main" in imported
    assert not imported & (_SLOW_TO_IMPORT | also_not)


@pytest.mark.parametrize("text", ["jaeger: {ulr: x}", "ai: {mcp: {skills_dir: /dev/null}}"])
async def test_check_as_serve(tmp_path, text):
    """Both refuse a bad file with 78 and the same cause, also if the fault is in a file that it names."""
    (config := tmp_path / "gateway.yaml").write_text(text)
    checked, served = [await run_command(command, "--config", config) for command in ("check", "serve")]
    assert checked.returncode == served.returncode == 78
    assert str(config) in checked.stderr
    assert checked.stderr.endswith(served.stderr.removeprefix("jaeger-ai-gateway: "))


async def test_port_taken():
    """`serve` exits with 69 and one line."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = await run_command("serve", "--listen", address, "--jaeger-url", f"http://{address}", "--agent-url", "")
    assert (done.returncode, done.stderr) == (
        69,
        f"jaeger-ai-gateway: cannot listen on {address}: address already in use\n",
    )


async def test_unknown_flag():
    """It is refused, and not taken for a tool's argument."""
    done = await run_command("call", "--url", f"127.0.0.1:{free_port()}", "get_services", "--limt")
    assert done.returncode == 2
    assert "--limt" in done.stderr


@pytest.mark.parametrize("before", [[], ["--"]])
async def test_exec_takes_the_rest(tmp_path, before):
    """The agent gets every word after its name, a `--` too. One before its name is dropped."""
    (agent := tmp_path / "agent").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/words\n')
    agent.chmod(0o755)
    flags = "--listen", f"127.0.0.1:{free_port()}", "--preset", "none"
    await run_command("sidecar", *flags, "--exec", *before, agent, "-y", "--", "--acp")
    assert (tmp_path / "words").read_text() == "-y -- --acp\n"
