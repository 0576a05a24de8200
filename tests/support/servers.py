"""Any ASGI application on a real loopback socket: stand-ins for Jaeger, issuers, models and MCP servers."""

from contextlib import asynccontextmanager
from functools import partial

import hypercorn.config
import hypercorn.trio
import trio
from starlette.requests import Request


@asynccontextmanager
async def serving(application, port=0):
    """Yields the server's URL."""
    config = hypercorn.config.Config()
    config.bind, config.errorlog = [f"127.0.0.1:{port}"], None

    async def without_lifespan(scope, receive, send):
        if scope["type"] != "lifespan":
            return await application(scope, receive, send)
        while True:
            await send({"type": f"{(await receive())['type']}.complete"})

    async with trio.open_nursery() as nursery:
        (url,) = await nursery.start(partial(hypercorn.trio.serve, without_lifespan, config))
        yield url
        nursery.cancel_scope.cancel()


def answering(respond):
    """An application from an async function that takes a Starlette request and returns a response."""

    async def application(scope, receive, send):
        await (await respond(Request(scope, receive)))(scope, receive, send)

    return application
