"""How `call`, `ask` and `doctor` find a gateway and prove who they are."""

import json

import pytest
import trustme
from starlette.responses import HTMLResponse

from tests.support.daemon import run_command, traces_of
from tests.support.gateway import running_gateway
from tests.support.programs import free_port
from tests.support.servers import answering, serving

_COMMANDS = pytest.mark.parametrize("words", [["call"], ["ask", "why?"], ["doctor"]], ids=lambda words: words[0])


async def test_token_and_tenant(tmp_path, jaeger):
    """A token file may be saved by any editor. A refusal exits with 77 and names the flag that is missing."""
    (token_file := tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    auth = {"tokens": [{"name": "oncall", "token": "secret", "tenants": ["*"]}]}
    async with running_gateway(jaeger={"url": jaeger.url}, auth=auth, multi_tenancy={"enabled": True}) as gateway:
        words = ["call", "get_services", "--url", gateway.url.removeprefix("http://")]
        for flag, value in (("--token-file", token_file), ("--header", "X-Tenant: acme")):
            refused = await run_command(*words)
            assert refused.returncode == 77
            assert flag in refused.stderr
            words += [flag, value]
        assert (await run_command(*words)).returncode == 0


async def test_from_the_configuration(tmp_path):
    """It follows the port, base path and TLS of the file, trusts that certificate alone, and needs no other secret."""
    authority, port = trustme.CA(), free_port()
    files = {key: str(tmp_path / key) for key in ("cert_file", "key_file", "client_ca_file")}

    def issue():
        issued = authority.issue_cert("gateway.example")
        issued.cert_chain_pems[0].write_to_path(files["cert_file"])
        issued.private_key_pem.write_to_path(files["key_file"])

    issue()
    authority.cert_pem.write_to_path(files["client_ca_file"])
    settings = {"listen": f"127.0.0.1:{port}", "base_path": "/jaeger", "tls": files}
    (config := tmp_path / "gateway.yaml").write_text(
        json.dumps({**settings, "jaeger": {"headers": {"x-key": "${env:ONLY_IN_THE_SERVICE}"}}})
    )
    async with running_gateway(traces=traces_of(tmp_path, "shop"), **settings):
        done = await run_command("call", "--config", config, "get_services")
        assert json.loads(done.stdout)["services"] == ["shop"]
        issue()
        assert (await run_command("call", "--config", config, "get_services")).returncode == 69


@_COMMANDS
async def test_nothing_there(words):
    """It exits with 69 and names the address, without its password."""
    address = f"127.0.0.1:{free_port()}"
    done = await run_command(*words, "--url", f"http://me:hunter2@{address}")
    assert done.returncode == 69
    assert f"http://{address} cannot be reached: connection refused" in done.stdout + done.stderr


@_COMMANDS
async def test_something_else_there(words):
    """A web page in place of a gateway, as Jaeger's own port gives, is one line and no traceback."""

    async def respond(request):
        await request.body()
        return HTMLResponse("<html></html>")

    async with serving(answering(respond)) as url:
        done = await run_command(*words, "--url", url)
    assert done.returncode == 69
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("flag", "value"), [("--token-file", "/dev/null"), ("--header", "acme"), ("--url", "ftp://a")])
async def test_bad_flag(flag, value):
    """It exits with 2 and names the flag."""
    done = await run_command("call", "--url", f"127.0.0.1:{free_port()}", flag, value)
    assert done.returncode == 2
    assert flag in done.stderr
