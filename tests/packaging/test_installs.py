"""The executable, a wheel and an install from git, each run from outside the checkout."""

import os
import signal
import subprocess

import httpx2
import pytest
from starlette.responses import JSONResponse

from tests.support.daemon import eventually, running_daemon, stored_spans, traces_of
from tests.support.gateway import text_of
from tests.support.installs import build_wheel, pip_install
from tests.support.programs import REPOSITORY, free_port, running, system_program, wait_until
from tests.support.servers import answering, serving

pytestmark = pytest.mark.timeout(900)

_PACKAGE = REPOSITORY / "src/jaeger_ai_gateway"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    return tmp_path_factory.mktemp("install") / "venv"


@pytest.fixture(params=["executable", "wheel", "git"])
def command(request, venv, tmp_path):
    if request.param == "executable":
        return request.getfixturevalue("executable")
    if request.param == "wheel":
        return pip_install(build_wheel(tmp_path), venv)
    system_program("git")
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    return pip_install(f"git+{REPOSITORY.as_uri()}", venv)


def test_demo(command, tmp_path):
    """With no Python on the path, it answers, serves the console and the playbooks, and stops on Ctrl-C."""
    port = free_port()
    url, outside = (
        f"http://127.0.0.1:{port}",
        {"cwd": tmp_path, "env": {"PATH": str(tmp_path), "TMPDIR": str(tmp_path)}},
    )

    def output_of(*words):
        done = subprocess.run([command, *words, "--url", url], capture_output=True, text=True, **outside)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with running([command, "demo", "--listen", f"127.0.0.1:{port}"], port, start_new_session=True, **outside) as demo:
        try:
            wait_until(lambda: "Ctrl-C" in demo.output(), "the welcome")
            assert "checkout" in output_of("ask", "why is checkout slow?")
            assert "detect-n-plus-one" in output_of("call", "read_skill", "path=SKILL.md")
            assert "<script" in httpx2.get(f"{url}/api/ai/console", trust_env=False).text
        finally:
            os.killpg(demo.pid, signal.SIGINT)
            exit_code = demo.wait(60)
        assert exit_code == 0, demo.output()
    assert not list(tmp_path.glob("_MEI*"))


def test_every_data_file(executable):
    """The executable holds each of the package's files that is not code."""
    from PyInstaller.archive.readers import CArchiveReader

    files = (path for path in _PACKAGE.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc"))
    assert {str(path.relative_to(_PACKAGE.parent)) for path in files} <= CArchiveReader(str(executable)).toc.keys()


async def test_lazy_imports(executable, jaeger, tmp_path):
    """What the executable loads only on demand is in it: the model's client, the span exporter and JWT signing."""
    seen = []

    async def respond(request):
        seen.append(request.headers["authorization"])
        await request.body()
        return JSONResponse({"error": {"message": "no such model here"}}, 404)

    port = free_port()
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
    (key_file := tmp_path / "key").write_text("model-key")
    async with serving(answering(respond)) as url:
        flags = ["--listen", f"127.0.0.1:{port}", "--model", "m", "--base-url", url, "--api-key-file", key_file]
        with running([executable, "sidecar", *flags], port, env={**os.environ, **exporting}) as sidecar:
            async with running_daemon(
                command=executable,
                environment=exporting,
                traces=traces_of(tmp_path, "shop"),
                ai={"agent_url": f"ws://127.0.0.1:{port}"},
                external_servers={"books": {"url": url, "tools": {"search": {}}, "jwt": {"key": "k" * 32}}},
            ) as daemon:
                assert "no such model here" in text_of(await daemon.client.chat())
                trace_id = (await daemon.logged("turn"))[0]["trace_id"]
                await eventually(
                    lambda: len({each["service"] for each in stored_spans(jaeger, trace_id)}) == 2,
                    "one trace with the spans of the gateway and of the sidecar",
                )
                await daemon.logged("external:books is failing")
                for launcher in (daemon.process, sidecar):
                    launcher.terminate()
                    assert launcher.wait(60) == 0
    assert "Bearer model-key" in seen
    assert any(header.startswith("Bearer eyJ") for header in seen)
