from functools import partial

import pytest

from jaeger_ai_gateway.cli.sidecar_secret import with_sidecar_secret
from jaeger_ai_gateway.config.loading import load_config


@pytest.mark.parametrize(
    ("ai", "headers"),
    [
        ({}, {"authorization": "Bearer open-sesame"}),
        ({"agent_url": "ws://127.0.0.1:17000"}, {"authorization": "Bearer open-sesame"}),
        ({"agent_url": "wss://agent.example"}, {}),
        ({"agent_url": ""}, {}),
        ({"agent_headers": {"x-secret-key": "its-own"}}, {"x-secret-key": "its-own"}),
    ],
)
def test_who_gets_it(tmp_path, ai, headers):
    """Only an agent on loopback that has no headers of its own."""
    (tmp_path / "secret").write_text("open-sesame\n")
    config = with_sidecar_secret(partial(load_config, None, {"ai": ai}), str(tmp_path / "secret"))
    assert config.ai.agent_headers == headers
