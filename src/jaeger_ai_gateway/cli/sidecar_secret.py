"""The secret that the package makes for its two units.

It reaches the gateway by a flag in the unit, since an upgrade does not touch a configuration that has been edited.
"""

from collections.abc import Callable
from urllib.parse import urlsplit

import attrs

from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.parsing.addresses import is_loopback
from jaeger_ai_gateway.sidecar.credentials import read_credential


def with_sidecar_secret(load: Callable[[], Config], path: str | None) -> Config:
    """An agent on another host, or one with headers of its own, is not the package's sidecar and does not get it."""
    config = load()
    if path is None or config.ai.agent_headers or not is_loopback(urlsplit(config.ai.agent_url).hostname or ""):
        return config
    headers = {"authorization": f"Bearer {read_credential(path, '--sidecar-secret-file')}"}
    return attrs.evolve(config, ai=attrs.evolve(config.ai, agent_headers=headers))
