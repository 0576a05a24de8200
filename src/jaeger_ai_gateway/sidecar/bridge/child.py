"""An agent's process, with ACP on its standard input and output."""

import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from jaeger_ai_gateway.wire.jsonrpc import ConnectionLost
from jaeger_ai_gateway.wire.websocket import MAX_FRAME_SIZE

_EXIT_SECONDS = 1.0  # Between SIGTERM and SIGKILL.
_KEPT_ERROR_BYTES = 2000


class Child:
    """Its frames are lines."""

    def __init__(self, process: trio.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._sending = trio.StrictFIFOLock()
        self._unread = bytearray()
        self._last_errors = b""

    @property
    def last_errors(self) -> str:
        return self._last_errors.decode(errors="replace").strip()

    async def send(self, frame: str) -> None:
        try:
            async with self._sending:
                await self._input.send_all(f"{frame}\n".encode())
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            raise await self._lost() from None

    async def receive(self) -> str:
        # Agents and their runners print banners and warnings among the frames.
        while not (line := (await self._next_line()).strip()).startswith(b"{"):
            pass
        return line.decode(errors="replace")

    async def _next_line(self) -> bytearray:
        await trio.lowlevel.checkpoint()
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > MAX_FRAME_SIZE:
                raise ConnectionLost(f"it wrote a line of more than {MAX_FRAME_SIZE} bytes")
            if not (received := await self._output.receive_some()):
                raise await self._lost()
            self._unread += received
        line = self._unread[:end]
        del self._unread[: end + 1]
        return line

    async def _lost(self) -> ConnectionLost:
        with trio.move_on_after(_EXIT_SECONDS):
            status = await self._process.wait()
            return ConnectionLost(f"it exited with status {status}" if status >= 0 else f"it died of signal {-status}")
        return ConnectionLost("it closed its standard input or output")

    async def keep_errors(self) -> None:
        async for received in self._errors:
            self._last_errors = (self._last_errors + received)[-_KEPT_ERROR_BYTES:]

    async def reap_on_exit(self) -> None:
        """A process that the agent left behind would hold its output open, and the turn with it."""
        await self._process.wait()
        self._signal(signal.SIGKILL)

    async def reap(self) -> None:
        self._signal(signal.SIGTERM)
        await self._input.aclose()
        with trio.move_on_after(_EXIT_SECONDS):
            await self._process.wait()
        self._signal(signal.SIGKILL)
        await self._process.wait()
        await self._output.aclose()
        await self._errors.aclose()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)


@asynccontextmanager
async def running_child(command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> AsyncIterator[Child]:
    """However the block ends, the whole process group is gone afterwards. Raises `ConnectionLost`."""
    pipe, environment = subprocess.PIPE, {**_outer_environment(), "PWD": str(folder), **variables}
    try:
        process = await trio.lowlevel.open_process(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment, start_new_session=True
        )
    except OSError as error:
        raise ConnectionLost(f"it cannot be started: {error.strerror}") from error
    child = Child(process)
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(child.keep_errors)
            nursery.start_soon(child.reap_on_exit)
            yield child
            nursery.cancel_scope.cancel()
    finally:
        with trio.CancelScope(shield=True):
            await child.reap()


def _outer_environment() -> dict[str, str]:
    """Undoes what the single executable's launcher set: other programs must not load the libraries packed in it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("_PYI_")}
    if getattr(sys, "frozen", False):
        environment.pop("LD_LIBRARY_PATH", None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
            environment["LD_LIBRARY_PATH"] = original
    return environment
