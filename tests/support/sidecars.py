"""The bundled agents under test, behind a real gateway."""

import os
from contextlib import asynccontextmanager, contextmanager

import trio

from jaeger_ai_gateway.parsing.addresses import Address
from jaeger_ai_gateway.sidecar.server import serve_acp
from tests.support.gateway import COMMAND, running_gateway
from tests.support.programs import free_port, running


@asynccontextmanager
async def serving_agent(agent, secret=""):
    """Yields the URL of anything that has `converse`."""
    async with trio.open_nursery() as nursery:
        yield await nursery.start(serve_acp, agent.converse, Address("127.0.0.1", 0), secret)
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def gateway_with(agent, **settings):
    async with serving_agent(agent) as url, running_gateway(ai={"agent_url": url}, **settings) as gateway:
        yield gateway


@contextmanager
def sidecar_process(*flags, env=None):
    """`sidecar` as its own process, with no variables but PATH and `env`. Adds `url` to what `running` yields."""
    port = free_port()
    command = [COMMAND, "sidecar", "--listen", f"127.0.0.1:{port}", *flags]
    with running(command, port, env={"PATH": os.environ["PATH"], **(env or {})}) as process:
        process.url = f"ws://127.0.0.1:{port}"
        try:
            yield process
        finally:
            process.terminate()  # So that it reaps its agents.
            process.wait(30)


def results_of(events):
    return [event["content"] for event in events if event["type"] == "TOOL_CALL_RESULT"]


def ui_tool(name, **properties):
    return {"name": name, "description": f"{name}.", "parameters": {"type": "object", "properties": properties}}
