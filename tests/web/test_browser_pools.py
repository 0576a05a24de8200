import ssl
from contextlib import suppress
from functools import partial

import pytest
import trio
import trustme

from tests.support.gateway import running_gateway

AUTH = {"tokens": [{"name": "ann", "token": "ann", "scopes": ["jaeger_ui", "inspect"]}]}


@pytest.mark.parametrize(
    ("auth", "path", "is_presented"),
    [(AUTH, "/api/services", True), ("none", "/api/services", False), (AUTH, "/api/ai/gateways/wiki/mcp", False)],
)
async def test_client_certificate(nursery, tmp_path, auth, path, is_presented):
    """The gateway's certificate is shown to Jaeger only for an authenticated caller, and never by the relay."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_OPTIONAL
    tls = {
        "ca_file": str(tmp_path / "ca.pem"),
        "cert_file": str(tmp_path / "own.pem"),
        "key_file": str(tmp_path / "own.pem"),
    }
    authority.cert_pem.write_to_path(tls["ca_file"])
    authority.issue_cert("gateway").private_key_and_cert_chain_pem.write_to_path(tls["cert_file"])

    async def tell_if_presented(stream):
        with suppress(trio.BrokenResourceError):
            await stream.receive_some()
            await stream.send_all(
                b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 1\r\n\r\n%d" % bool(stream.getpeercert())
            )
            async for _ in stream:  # Closing with the body unread would reset the connection.
                pass

    serve = partial(trio.serve_ssl_over_tcp, tell_if_presented, 0, context, host="127.0.0.1", https_compatible=True)
    (listener,) = await nursery.start(serve)
    server = {"url": f"https://127.0.0.1:{listener.transport_listener.socket.getsockname()[1]}", "tls": tls}
    async with running_gateway(
        auth=auth, jaeger=server, external_servers={"wiki": {**server, "inspect": True}}
    ) as gateway:
        reply = await gateway.http.post(gateway.url + path, json={}, headers={"authorization": "Bearer ann"})
    assert reply.json() == is_presented
