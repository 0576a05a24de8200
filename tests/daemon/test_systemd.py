"""What the service manager is told. tests/packaging has the same under a real systemd."""

import os

import pytest
import trio

from jaeger_ai_gateway.daemon import systemd
from tests.support.daemon import eventually, running_daemon, service_manager
from tests.support.programs import free_port, wait_until


async def test_ready_with_legs_down():
    """Jaeger and the agent being down show in the status line, and do not hold back READY=1."""
    async with running_daemon(ai={"agent_url": f"ws://127.0.0.1:{free_port()}"}) as daemon:
        expected = f"Serving {daemon.url}; agent failing, base_url ok, jaeger failing"
        await eventually(lambda: daemon.manager.status == expected, "the status line")
        assert (await daemon.client.http.get(f"{daemon.url}/healthz")).status_code == 200
        assert (await daemon.client.http.get(f"{daemon.url}/readyz")).status_code == 503
        assert "jaeger.url" in daemon.entries("jaeger is failing")[0]["remedy"]


def test_one_line_each(monkeypatch):
    """A line break in a reason cannot add an assignment."""
    with service_manager() as manager:
        monkeypatch.setenv("NOTIFY_SOCKET", manager.environment["NOTIFY_SOCKET"])
        systemd.notify("STATUS=bad file\nMAINPID=1")
        assert wait_until(lambda: manager.status, "the message") == "bad file MAINPID=1"
        assert not manager.values("MAINPID")


@pytest.mark.parametrize(
    ("watched", "feeds"), [(os.getpid(), 4), (os.getppid(), 4), (2**22 + 1, 0)], ids=["own", "parent", "other"]
)
async def test_watchdog(monkeypatch, autojump_clock, watched, feeds):
    """It is fed three times a period, if systemd watches this process or the launcher that is its parent."""
    sent = []
    monkeypatch.setattr(systemd, "notify", sent.append)
    monkeypatch.setenv("WATCHDOG_USEC", "30000000")
    monkeypatch.setenv("WATCHDOG_PID", str(watched))
    with trio.move_on_after(31):
        await systemd.feed_watchdog()
    assert sent == ["WATCHDOG=1"] * feeds
