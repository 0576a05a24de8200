"""A real Jaeger on each of its real stores."""

import json
import os
import re
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.support.jaeger import run_jaeger
from tests.support.programs import free_port, running, system_program, tool, wait_until

_JAVA_PACKAGES_OPENED = (
    *("java.io", "java.lang", "java.lang.reflect", "java.nio", "java.util", "java.util.concurrent"),
    *("java.util.concurrent.atomic", "jdk.internal.misc", "jdk.internal.ref", "sun.nio.ch"),
)
_CASSANDRA_LOG = """<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%level %msg%n</pattern></encoder>
</appender><root level="WARN"><appender-ref ref="out"/></root></configuration>"""


@contextmanager
def run_store(kind, heap="512m"):
    """Yields a Jaeger with `kind` behind it. `jaeger.flush()` returns once all that was sent can be searched."""
    with (
        _open_folder() as folder,
        _BACKENDS[kind](folder, heap) as (storage, flush),
        run_jaeger(storage=storage) as jaeger,
    ):
        jaeger.flush = flush
        yield jaeger


@contextmanager
def _memory(folder, heap):
    yield {"memory": {"max_traces": 100_000}}, lambda: None


@contextmanager
def _badger(folder, heap):
    directories = {"keys": str(folder / "keys"), "values": str(folder / "values")}
    yield {"badger": {"directories": directories, "ephemeral": False, "ttl": {"spans": "720h"}}}, lambda: None


@contextmanager
def _open_folder():
    """A temporary folder that another user can enter, as OpenSearch's must."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def _opensearch(folder, heap):
    """It does not run as root, and nobody else can read root's cache. So root runs a copy, as `nobody`."""
    if os.geteuid():
        yield from _run_opensearch(tool("opensearch"), folder, heap)
        return
    with _open_folder() as copy:
        shutil.copytree(tool("opensearch"), copy / "opensearch", symlinks=True)
        yield from _run_opensearch(copy / "opensearch", folder, heap, user="nobody", group="nogroup", extra_groups=[])


def _run_opensearch(prefix, folder, heap, **identity):
    home, port = prefix / "libexec/opensearch", free_port()
    for part in ("config", "data", "logs", "tmp"):
        (folder / part).mkdir(exist_ok=True)
    shutil.copy(home / "config/log4j2.properties", folder / "config")
    options = re.sub(r"(?m)^-Xm[sx].*", "", (home / "config/jvm.options").read_text())
    options = options.replace("logs/", f"{folder}/logs/").replace("Path=data", f"Path={folder}/data")
    (folder / "config/jvm.options").write_text(options)
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": free_port(),
        "path.data": f"{folder}/data",
        "path.logs": f"{folder}/logs",
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (folder / "config/opensearch.yml").write_text(json.dumps(settings))
    environment = {
        **os.environ,
        "OPENSEARCH_JAVA_HOME": f"{prefix}/lib/jvm",
        "OPENSEARCH_PATH_CONF": f"{folder}/config",
        "OPENSEARCH_TMPDIR": f"{folder}/tmp",
        "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
    }
    for path in (folder, *folder.rglob("*")) if identity else ():
        shutil.chown(path, identity["user"], identity["group"])
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"{url}/_cluster/health?wait_for_status=yellow", timeout=40).is_success

    def count():
        httpx2.post(f"{url}/_refresh", timeout=120)
        return httpx2.get(f"{url}/jaeger-span-*/_count", timeout=120).json()["count"]

    def flush():
        # Jaeger writes in bulk, a moment after it has answered.
        counts = []
        wait_until(lambda: counts.append(count()) or counts[-_STEADY_POLLS:] == [counts[-1]] * _STEADY_POLLS, "spans")

    command = [home / "bin/opensearch"]
    with running(command, port, env=environment, cwd=folder, timeout=240, **identity):
        wait_until(is_ready, "OpenSearch", 120)
        single = {"shards": 1, "replicas": 0}
        yield {"opensearch": {"server_urls": [url], "indices": {"spans": single, "services": single}}}, flush


# Over a second of polling, where Jaeger holds a bulk for a fifth of one.
_STEADY_POLLS = 50


@contextmanager
def _cassandra(folder, heap):
    libraries, port, peer_port = tool("cassandra"), free_port(), free_port()
    seeds = {"class_name": "org.apache.cassandra.locator.SimpleSeedProvider"}
    settings = {
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10s",
        "write_request_timeout": "30s",
        "listen_address": "127.0.0.1",
        "rpc_address": "127.0.0.1",
        "storage_port": peer_port,
        "native_transport_port": port,
        "seed_provider": [{**seeds, "parameters": [{"seeds": f"127.0.0.1:{peer_port}"}]}],
    }
    (folder / "cassandra.yaml").write_text(json.dumps(settings))
    (folder / "logback.xml").write_text(_CASSANDRA_LOG)
    command = [
        system_program("java", "openjdk-17-jre-headless"),
        f"-Xms{heap}",
        f"-Xmx{heap}",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _JAVA_PACKAGES_OPENED),
        f"-javaagent:{next(libraries.glob('jamm-*.jar'))}",
        f"-Dcassandra.config=file://{folder}/cassandra.yaml",
        f"-Dcassandra.storagedir={folder}",
        f"-Dlogback.configurationFile={folder}/logback.xml",
        "-Dcassandra-foreground=yes",
        "-Dcassandra.skip_wait_for_gossip_to_settle=0",
        "-cp",
        f"{libraries}/*",
        "org.apache.cassandra.service.CassandraDaemon",
    ]
    connection = {"servers": ["127.0.0.1"], "port": port, "disable_auto_discovery": True, "tls": {"insecure": True}}
    storage = {
        "schema": {"keyspace": "jaeger", "create": True, "datacenter": "datacenter1"},
        "connection": {**connection, "timeout": "60s"},
        "query": {"timeout": "60s"},
    }
    with running(command, port, timeout=240):
        yield {"cassandra": storage}, lambda: None


_BACKENDS = {"memory": _memory, "badger": _badger, "opensearch": _opensearch, "cassandra": _cassandra}
