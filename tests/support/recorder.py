"""A server that notes each request, for seeing exactly what the gateway passes on."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio
from starlette.responses import JSONResponse

from tests.support.daemon import eventually
from tests.support.gateway import running_gateway
from tests.support.servers import answering, serving

# Those of Jaeger and of an external server. A probe that failed would be repeated in the middle of a test.
_PASSES_PROBES = {"data": [], "result": {"supportedVersions": ["2026-07-28"]}}


@dataclass
class Recorder:
    reply: object = field(default_factory=lambda: JSONResponse(_PASSES_PROBES))  # A response, or any application.
    requests: list = field(default_factory=list)
    url: str = ""

    @property
    def last(self):
        return self.requests[-1]

    async def respond(self, request):
        request.content = await request.body()
        request.target = (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode().rstrip("?")
        self.requests.append(request)
        return self.reply


@asynccontextmanager
async def gateway_before(recorder, **settings):
    """A gateway whose probes are over, so that the recorder holds only what the test causes."""
    ai = {"health_check_interval": "1h", "health_check_timeout": "1m", **settings.pop("ai", {})}
    async with running_gateway(ai=ai, **settings) as gateway:
        generation = gateway.service.gateway.generation
        await eventually(lambda: len(generation.health.legs) == 3 + len(generation.external), "the probes")
        recorder.requests.clear()
        yield gateway


async def never_answering(scope, receive, send):
    await trio.sleep_forever()


@asynccontextmanager
async def recording():
    recorder = Recorder()
    async with serving(answering(recorder.respond)) as recorder.url:
        yield recorder


async def raw_status(gateway, target):
    """Sends a request line that HTTP clients would tidy first."""
    return (await gateway.http.get(gateway.url, extensions={"target": target.encode()})).status_code
