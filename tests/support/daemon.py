"""The gateway as its own process, watched as a service manager and an operator would watch it."""

import os
import secrets
import signal
import socket
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager

import httpx2
import trio
from prometheus_client.parser import text_string_to_metric_families

from tests.support.gateway import COMMAND, gateway_client, gateway_process, log_entries
from tests.support.programs import wait_until
from tests.support.spans import otlp, span, write_traces


class Manager:
    """The other end of `$NOTIFY_SOCKET`."""

    def __init__(self, receiver):
        self._receiver = receiver
        self._messages = []
        self.environment = {"NOTIFY_SOCKET": f"@{receiver.getsockname()[1:].decode()}"}

    def values(self, name):
        """Each value that has been sent for `name`, in order."""
        return [message[name] for message in self._messages if name in message]

    def read(self):
        while datagram := self._receiver.recv(8192):
            self._messages.append(dict(line.split("=", 1) for line in datagram.decode().split("\n")))

    @property
    def status(self):
        return ["", *self.values("STATUS")][-1]


@contextmanager
def service_manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(f"\0{secrets.token_hex(8)}")
        manager = Manager(receiver)
        reader = threading.Thread(target=manager.read)
        reader.start()
        try:
            yield manager
        finally:
            receiver.shutdown(socket.SHUT_RD)
            reader.join()


async def eventually(condition, what):
    """`wait_until`, while this process's own servers go on running."""
    return await trio.to_thread.run_sync(wait_until, condition, what)


class Daemon:
    def __init__(self, process, client, manager):
        self.process, self.client, self.manager, self.url = process, client, manager, process.url

    def entries(self, event):
        return [entry for entry in log_entries(self.process) if entry["event"] == event]

    async def logged(self, event, count=1):
        await eventually(lambda: len(self.entries(event)) >= count, f"{count} of the log entry {event!r}")
        return self.entries(event)

    async def reload(self, **settings):
        """Rewrites the file if there are settings, and returns once the gateway has said that it is ready again."""
        if settings:
            self.process.rewrite(**settings)
        before = len(self.manager.values("READY"))
        self.process.send_signal(signal.SIGHUP)
        await eventually(lambda: len(self.manager.values("READY")) > before, "the reload")

    async def exit_code(self):
        await eventually(lambda: self.process.poll() is not None, "the exit")
        return self.process.returncode

    async def samples(self, name):
        """The labels and value of each sample of one metric."""
        families = text_string_to_metric_families((await self.client.http.get(f"{self.url}/metrics")).text)
        return [(each.labels, each.value) for family in families for each in family.samples if each.name == name]

    async def metric(self, name, **labels):
        found = [value for own, value in await self.samples(name) if labels.items() <= own.items()]
        return sum(found) if found else None


@asynccontextmanager
async def running_daemon(*flags, environment=None, **settings):
    """`serve` under a service manager, once it has said that it is ready."""
    with service_manager() as manager:
        environment = {**os.environ, **manager.environment, **(environment or {})}
        with gateway_process(*flags, env=environment, **settings) as process:
            await eventually(lambda: manager.values("READY"), "READY=1")
            async with gateway_client(process.url) as client:
                yield Daemon(process, client, manager)


def traces_of(folder, service):
    """A file with one trace of one service, as the value of the key `traces`."""
    return [write_traces(folder / f"{service}.jsonl", otlp([span(1, service=service)]))]


async def run_command(*arguments, command=COMMAND, **options):
    """Returns the finished process, with its output as text."""
    done = await trio.run_process(
        [str(each) for each in (command, *arguments)], capture_stdout=True, capture_stderr=True, check=False, **options
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def stored_spans(jaeger, trace_id):
    """One trace as Jaeger's classic API gives it, each span with its tags as a dict and its parent's id."""
    traces = httpx2.get(f"{jaeger.url}/api/traces/{trace_id}", trust_env=False).json()["data"] or []
    return [
        {
            "id": each["spanID"],
            "name": each["operationName"],
            "parent": next((reference["spanID"] for reference in each["references"]), None),
            "service": trace["processes"][each["processID"]]["serviceName"],
            "tags": {tag["key"]: tag["value"] for tag in each["tags"]},
        }
        for trace in traces
        for each in trace["spans"]
    ]
