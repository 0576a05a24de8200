"""A real systemd and journald in private namespaces, with a network of their own and a copy of the host's files."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.programs import running, system_program, wait_until

_SCRIPT = Path(__file__).with_name("private_systemd.sh")
_NAMESPACES = ("--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup")
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


class Machine:
    def __init__(self, pid):
        self._pid = pid

    def attempt(self, script, stdin=""):
        """Runs a shell command inside."""
        command = ["nsenter", "--target", str(self._pid), *_NAMESPACES, "sh", "-ec", script]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=_ENVIRONMENT, timeout=200)

    def run(self, script, stdin=""):
        """The output of a shell command that must succeed."""
        done = self.attempt(script, stdin)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, path, text):
        self.run(f"mkdir -p {Path(path).parent}; cat > {path}", text)

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property {name} {unit}")

    def journal(self, *matches):
        return [json.loads(line) for line in self.run(f"journalctl --all -o json {' '.join(matches)}").splitlines()]


def require_private_systemd():
    system_program("systemctl", "systemd")
    if os.geteuid() != 0 or subprocess.run(["unshare", *_NAMESPACES, "--fork", "true"]).returncode:
        pytest.skip("a private systemd needs root, and the right to make namespaces")
    if not _cgroup_root():
        pytest.skip("a private systemd needs a writable cgroup2 mount")


@contextmanager
def private_systemd(folder):
    """`folder` is at /run/host-files inside. Only the units in /run/units exist."""
    # A cgroup of its own keeps it out of the host's tree.
    cgroup = _cgroup_root() / f"jaeger-ai-gateway-test-{secrets.token_hex(4)}"
    cgroup.mkdir()
    unshare = [
        "unshare",
        *_NAMESPACES,
        "--propagation",
        "private",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        _SCRIPT,
        folder,
    ]
    try:
        with running(["sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', cgroup, *unshare]) as outer:

            def started():
                assert outer.poll() is None, outer.output()
                return [child for child in psutil.Process(outer.pid).children() if child.name() == "systemd"]

            (first,) = wait_until(started, "systemd")
            machine = Machine(first.pid)
            wait_until(lambda: machine.attempt("systemctl is-active test.target").returncode == 0, "journald")
            try:
                yield machine
            finally:
                print(machine.attempt("journalctl --no-hostname").stdout)  # Shown if the test fails.
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "the last process to end")
        for path, _, _ in os.walk(cgroup, topdown=False):
            Path(path).rmdir()


def _cgroup_root():
    mounts = (each for each in psutil.disk_partitions(all=True) if each.fstype == "cgroup2")
    return next((Path(each.mountpoint) for each in mounts if os.access(each.mountpoint, os.W_OK)), None)
