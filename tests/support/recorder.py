"""A server that notes each request, for seeing exactly what the gateway passes on."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio
from starlette.responses import JSONResponse

from tests.support.servers import answering, serving


@dataclass
class Recorder:
    reply: object = field(default_factory=lambda: JSONResponse({"data": []}))  # A response, or any application.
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
