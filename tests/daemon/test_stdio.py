"""`serve --stdio`, as an IDE launches it."""

import json
import signal
import subprocess

import mcp
import pytest

from tests.support.daemon import run_command, traces_of
from tests.support.gateway import COMMAND
from tests.support.programs import free_port, is_listening
from tests.support.spans import otlp, span


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_sdk_client(jaeger, mode):
    """The SDK's client lists and calls the tools in both protocol eras. No port is opened, so links go to Jaeger."""
    (trace_id,) = jaeger.send(otlp([span(1, service="piped-shop")]))
    port = free_port()
    flags = ["serve", "--stdio", "--jaeger-url", jaeger.url, "--listen", f"127.0.0.1:{port}"]
    async with mcp.Client(mcp.StdioServerParameters(command=COMMAND, args=flags), mode=mode) as client:
        assert "search_traces" in [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool("get_trace_topology", {"trace_id": trace_id})
        assert not is_listening(port)
    assert result.structured_content["spans"][0]["service"] == "piped-shop"
    assert result.structured_content["link"] == f"{jaeger.url}/trace/{trace_id}"


@pytest.mark.parametrize(("ending", "exit_code"), [("close", 0), ("interrupt", -signal.SIGINT)])
def test_streams_and_endings(tmp_path, ending, exit_code):
    """Standard output holds only the protocol and the log goes to standard error. A closed input or Ctrl-C ends it."""
    command = [COMMAND, "serve", "--stdio", "--traces", *traces_of(tmp_path, "shop")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in fields else None

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "ide", "version": "1"}}
        send("initialize", id=1, params=hello)
        send("notifications/initialized")
        assert send("tools/call", id=2, params={"name": "get_services"})["structuredContent"]["services"] == ["shop"]
        process.stdin.close() if ending == "close" else process.send_signal(signal.SIGINT)
        assert process.wait(60) == exit_code
        assert process.stdout.read() == ""
        assert "get_services" in [json.loads(line).get("tool") for line in process.stderr]


async def test_needs_one_tenant(tmp_path):
    """With no header to name a tenant, it refuses to choose between two."""
    config = tmp_path / "gateway.yaml"
    config.write_text(
        f"{{jaeger: {{url: 'http://127.0.0.1:{free_port()}'}}, multi_tenancy: {{enabled: true, tenants: [a, b]}}}}"
    )
    done = await run_command("serve", "--stdio", "--config", config)
    assert done.returncode == 78
    assert "exactly one tenant" in done.stderr
