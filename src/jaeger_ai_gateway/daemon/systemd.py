"""Talking to the service manager. Outside systemd, all of it does nothing."""

import os
import socket
import time
from contextlib import suppress

import trio

_FIRST_PASSED_DESCRIPTOR = 3


def notify(*assignments: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    message = "\n".join(" ".join(assignment.split())[:1000] for assignment in assignments)
    # A manager that has gone away is no reason to stop serving.
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(1)
        manager.sendto(message.encode(errors="replace"), "\0" + address[1:] if address[0] == "@" else address)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def ask_for_time(seconds: float) -> None:
    notify(f"EXTEND_TIMEOUT_USEC={round(seconds * 1e6)}")


async def feed_watchdog() -> None:
    """Runs on the event loop, so a loop that hangs gets the service restarted."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    while microseconds.isdecimal() and ("WATCHDOG_PID" not in os.environ or _names_us("WATCHDOG_PID")):
        notify("WATCHDOG=1")
        await trio.sleep(int(microseconds) / 1e6 / 3)


def inherited_sockets() -> list[socket.socket]:
    count = int(os.environ.pop("LISTEN_FDS", "0")) if _names_us("LISTEN_PID") else 0
    return [socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR + number) for number in range(count)]


def _names_us(variable: str) -> bool:
    # In the single executable, systemd knows only the launcher, which is this process's parent.
    return os.environ.get(variable) in (str(os.getpid()), str(os.getppid()))
