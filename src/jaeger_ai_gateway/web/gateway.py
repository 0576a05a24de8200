"""The state that requests are served from."""

import secrets
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import attrs
import httpx2
import trio

from jaeger_ai_gateway.access.authenticator import Authenticator
from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.sources.cache import Cache, CachedSource
from jaeger_ai_gateway.tools.catalog import TELEMETRY_TOOLS
from jaeger_ai_gateway.tools.external.server import ExternalTools
from jaeger_ai_gateway.tools.router import Route, Router
from jaeger_ai_gateway.tools.skills import Skills
from jaeger_ai_gateway.tools.tool import ToolContext
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.turns.registry import TurnRegistry
from jaeger_ai_gateway.web.browser_pools import BrowserPools
from jaeger_ai_gateway.web.health import Health

_TELEMETRY_TOOLS = {tool.name: tool for tool in TELEMETRY_TOOLS}


@attrs.frozen(kw_only=True, eq=False)
class Generation:
    """One configuration and all that is built from it. A reload swaps in a new one whole."""

    config: Config
    tls: ssl.SSLContext | None
    authenticator: Authenticator
    masker: Masker
    skills: Skills
    source: CachedSource
    cache: Cache
    jaeger_client: httpx2.AsyncClient
    browser_pools: BrowserPools
    external: Mapping[str, ExternalTools]
    health: Health = attrs.field(factory=Health)

    def shared_route(self, caller: Caller, public_url: str) -> Route:
        tools = _TELEMETRY_TOOLS if self.config.ai.mcp.enabled else {}
        for server in self.external.values():
            tools = tools | server.tools
        context = ToolContext(
            config=self.config,
            caller=caller,
            source=self.source.with_credentials(caller.jaeger_headers),
            skills=self.skills,
            masker=self.masker,
            public_url=public_url,
        )
        return Route(tools, context)


class Gateway:
    """What outlives reloads, and the current generation."""

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.router = Router()
        self.turns = TurnRegistry()
        self.process_id = secrets.token_hex(16)  # By which the probe of the base URL recognises this very process.
        self._pins: Counter[Generation] = Counter()
        self._unpinned = trio.lowlevel.ParkingLot()

    @contextmanager
    def pinned(self) -> Iterator[Generation]:
        """The current generation, which stays open until the block ends."""
        generation = self.generation
        self._pins[generation] += 1
        try:
            yield generation
        finally:
            self._pins[generation] -= 1
            if not self._pins[generation]:
                del self._pins[generation]
                self._unpinned.unpark_all()

    async def wait_unpinned(self, generation: Generation) -> None:
        while generation in self._pins:
            await self._unpinned.park()
