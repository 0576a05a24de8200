"""The Debian package, installed and run under a real systemd and journald."""

import json

import pytest

from tests.support.programs import wait_until
from tests.support.spans import otlp, span
from tests.support.systemd import private_systemd, require_private_systemd

pytestmark = pytest.mark.timeout(900)  # The first test may have to build the executable.

_GATEWAY, _SIDECAR, _SOCKET = "jaeger-ai-gateway", "jaeger-ai-gateway-sidecar", "jaeger-ai-gateway.socket"
_FOLDER = "/etc/jaeger-ai-gateway"
_CONFIG = f"{_FOLDER}/jaeger-ai-gateway.yaml"
_SECRET = f"{_FOLDER}/secrets/sidecar.secret"
_TRACES = f"traces: [{_FOLDER}/traces.json]\n"


@pytest.fixture
def machine(request):
    """With the package installed, as it comes, and nothing started."""
    require_private_systemd()
    deb = request.getfixturevalue("deb")
    with private_systemd(deb.parent) as machine:
        machine.run(f"dpkg --no-triggers --install /run/host-files/{deb.name}")
        machine.run("ln -s /lib/systemd/system/jaeger-ai-gateway* /run/units/; systemctl daemon-reload")
        machine.write(
            f"{_FOLDER}/traces.json",
            json.dumps(otlp([span(1, service="checkout"), span(2, 1, name="charge-card", error=True)])),
        )
        yield machine


def _await_status(machine, text):
    wait_until(lambda: text in machine.show(_GATEWAY, "StatusText"), f"the status {text!r}")


def _await_entries(machine, *matches):
    return wait_until(lambda: machine.journal(*matches), f"a journal entry with {matches}")


def test_start_turn_reload_stop(machine):
    """It is ready with Jaeger down, and after a reload answers a turn that the journal shows field by field."""
    machine.run(f"systemctl start {_SIDECAR} {_GATEWAY}")
    _await_status(machine, "jaeger failing")
    _await_status(machine, "agent ok")
    pid = machine.show(_GATEWAY, "MainPID")
    assert machine.run(f"ps -o user:30= -p {pid}") == "jaeger-ai-gateway"

    machine.write(_CONFIG, _TRACES)
    machine.run(f"systemctl reload {_GATEWAY}")
    _await_status(machine, "agent ok, base_url ok, jaeger ok")
    assert "charge-card" in machine.run("jaeger-ai-gateway ask which traces of checkout have errors")
    (turn,) = _await_entries(machine, "EVENT=turn")
    *calls, last = machine.journal(f"RUN_ID={turn['RUN_ID']}")
    assert last["__CURSOR"] == turn["__CURSOR"]
    assert (turn["OUTCOME"], turn["TOOL_CALLS"], turn["_SYSTEMD_UNIT"]) == (
        "ok",
        str(len(calls)),
        f"{_GATEWAY}.service",
    )
    assert {(call["EVENT"], call["CALLER"], call["PRIORITY"]) for call in calls} == {("tool call", "anonymous", "6")}

    machine.run("jaeger-ai-gateway call search_traces service_name=checkout")
    search = _await_entries(machine, "TOOL=search_traces")[-1]
    assert (search["KIND"], search["OUTCOME"]) == ("telemetry", "ok")
    assert min(float(search[field]) for field in ("DURATION_MS", "ARGUMENT_BYTES", "RESULT_BYTES")) > 0
    machine.run(f"jaeger-ai-gateway doctor --config {_CONFIG}")

    machine.write(_CONFIG, "jaeger: {ulr: x}")
    assert machine.attempt(f"systemctl reload {_GATEWAY}").returncode != 0
    wait_until(lambda: "unknown key 'ulr'" in machine.run(f"journalctl -u {_GATEWAY}"), "the reason")
    machine.run(f"kill -HUP {pid}")
    _await_status(machine, "reload failed")
    assert "unknown key 'ulr'" in _await_entries(machine, "PRIORITY=3", f"-t {_GATEWAY}")[-1]["REASON"]
    assert "checkout" in machine.run("jaeger-ai-gateway call get_services")
    assert machine.show(_GATEWAY, "MainPID") == pid

    machine.run(f"systemctl stop {_GATEWAY} {_SIDECAR}")
    assert [machine.show(unit, "Result") for unit in (_GATEWAY, _SIDECAR)] == ["success", "success"]
    _await_entries(machine, "EVENT=stopped", f"-t {_GATEWAY}")
    assert machine.attempt("ls /run/jaeger-ai-gateway").returncode != 0

    assert machine.attempt(f"systemctl start {_GATEWAY}").returncode != 0
    assert [machine.show(_GATEWAY, name) for name in ("ExecMainStatus", "ActiveState")] == ["78", "failed"]


def test_watchdog(machine):
    """A gateway that runs keeps it fed. One that has stopped is replaced."""
    machine.write(f"/run/units/{_GATEWAY}.service.d/quick.conf", "[Service]\nWatchdogSec=6s\nTimeoutAbortSec=1s")
    machine.run(f"systemctl daemon-reload; systemctl start {_GATEWAY}")
    feeds = set()
    wait_until(lambda: feeds.add(machine.show(_GATEWAY, "WatchdogTimestampMonotonic")) or len(feeds) > 2, "feeding")
    assert machine.show(_GATEWAY, "NRestarts") == "0"

    # The gateway is the child of the executable's launcher.
    machine.run(f"kill -STOP $(ps -o pid= --ppid {machine.show(_GATEWAY, 'MainPID')})")
    _await_entries(machine, "UNIT_RESULT=watchdog")
    wait_until(lambda: machine.show(_GATEWAY, "ActiveState") == "active", "the restart")
    assert machine.show(_GATEWAY, "NRestarts") == "1"
    machine.run("jaeger-ai-gateway call read_skill path=SKILL.md")


def test_reload_during_start_up(machine):
    """systemd folds it into the start, so no signal reaches a launcher that is still unpacking."""
    machine.run(f"systemctl start --no-block {_GATEWAY}; systemctl reload {_GATEWAY}")
    assert [machine.show(_GATEWAY, name) for name in ("ActiveState", "NRestarts")] == ["active", "0"]


def test_socket_activation(machine):
    """The first connection starts it, on the socket's address in place of the file's."""
    machine.write(_CONFIG, f"{_TRACES}listen: 127.0.0.1:17000")
    machine.run(f"systemctl start {_SOCKET}")
    assert machine.show(_GATEWAY, "ActiveState") == "inactive"
    assert "checkout" in machine.run("jaeger-ai-gateway call get_services")
    _await_status(machine, "Serving http://127.0.0.1:16690; agent failing, base_url ok")


def test_secrets(machine):
    """Only the service reads them, and a reload sees a rotated one."""

    def put_secret(name, value):
        machine.write(f"/tmp/{value}", value)
        machine.run(f"install -m 640 -g jaeger-ai-gateway /tmp/{value} {_FOLDER}/secrets/{name}")

    def exit_code(value):
        return machine.attempt(f"jaeger-ai-gateway call --token-file /tmp/{value} get_services").returncode

    put_secret("token", "first")
    auth = {"tokens": [{"name": "oncall", "token": f"${{file:{_FOLDER}/secrets/token}}"}]}
    machine.write(_CONFIG, f"{_TRACES}auth: {json.dumps(auth)}")
    machine.run(f"systemctl start {_SIDECAR} {_GATEWAY}")
    _await_status(machine, "agent ok")
    assert exit_code("first") == 0
    for path in (_CONFIG, f"{_FOLDER}/secrets/token", _SECRET, f"{_FOLDER}/sidecar.env"):
        assert (
            "Permission denied"
            in machine.attempt(f"setpriv --reuid 65534 --regid 65534 --clear-groups cat {path}").stderr
        )

    put_secret("token", "second")
    machine.run(f"systemctl reload {_GATEWAY}")
    _await_entries(machine, "EVENT=reloaded")
    assert (exit_code("first"), exit_code("second")) == (77, 0)


def test_shared_secret(machine):
    """The sidecar wants the package's secret. An upgrade keeps it, or makes it and needs no change to edited files."""
    first = machine.run(f"cat {_SECRET}")
    assert len(bytes.fromhex(first)) == 32
    machine.write(_CONFIG, f"{_TRACES}ai: {{agent_headers: {{x-other: a}}}}")
    machine.write(f"{_FOLDER}/sidecar.env", "SIDECAR_FLAGS=--offline")
    machine.run(f"systemctl start {_SIDECAR} {_GATEWAY}")
    wait_until(lambda: "HTTP 401" in machine.attempt("jaeger-ai-gateway ask hello 2>&1").stdout, "the refusal")

    machine.run("dpkg --no-triggers --install /run/host-files/*.deb")
    assert machine.run(f"cat {_SECRET}") == first

    machine.write(_CONFIG, _TRACES)
    machine.run(f"rm {_SECRET}; dpkg --no-triggers --install /run/host-files/*.deb")
    second = machine.run(f"cat {_SECRET}")
    assert second != first
    _await_status(machine, "agent ok")
    assert "checkout" in machine.run("jaeger-ai-gateway ask which services are there")
    assert second not in machine.run("journalctl --all -o json; ps -e -o args")


def test_upgrade_and_purge(machine):
    """An upgrade keeps the operator's file and restarts the service. A purge stops it and leaves none of its files."""
    machine.write(_CONFIG, _TRACES)
    machine.run(f"systemctl start {_GATEWAY}")
    before = machine.show(_GATEWAY, "MainPID")
    machine.run("dpkg --no-triggers --install /run/host-files/*.deb")
    assert machine.show(_GATEWAY, "MainPID") not in (before, "0")
    assert "checkout" in machine.run("jaeger-ai-gateway call get_services")
    installed = machine.run("dpkg --listfiles jaeger-ai-gateway").split()
    assert {"jaeger-ai-gateway.8.gz", "jaeger-ai-gateway.yaml.5.gz"} <= {path.split("/")[-1] for path in installed}

    machine.run(f"rm {_FOLDER}/traces.json; dpkg --no-triggers --purge jaeger-ai-gateway")
    assert machine.show(_GATEWAY, "MainPID") == "0"
    assert not machine.attempt(f"ls -d {_FOLDER} /usr/bin/jaeger-ai-gateway").stdout
