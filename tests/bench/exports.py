"""`--traces` on a large export, and the command line."""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import msgspec

from tests.bench.measure import Mcp, heading, median_time, ms, resident_mb, row, timed
from tests.bench.shapes import shaped_trace
from tests.support.gateway import COMMAND, gateway_process
from tests.support.spans import trace_id_of

_SIZE = 500 * 10**6


def _write_export(path):
    samples = [
        (json.dumps(each, separators=(",", ":")), trace_id_of(each))
        for each in (shaped_trace(50, seed=seed) for seed in range(200))
    ]
    with path.open("w") as export:
        count = 0
        while export.tell() < _SIZE:
            line, trace_id = samples[count % len(samples)]
            count += 1
            export.write(line.replace(trace_id, f"{count:032x}") + "\n")
    return count


def _only_parse(path):
    with path.open("rb") as export:
        for line in export:
            msgspec.json.decode(line)


def exports(_):
    heading("A 500 MB export, and the command line")
    with tempfile.TemporaryDirectory() as folder:
        count = _write_export(path := Path(folder) / "export.jsonl")
        floor, started = timed(_only_parse, path), time.perf_counter()
        with gateway_process(traces=[str(path)]) as gateway:
            took = time.perf_counter() - started
            measured = f"{ms(took)}, {resident_mb(gateway):,.0f} MB resident"
            row(
                f"Start on {count * 50:,} spans",
                measured,
                f"parsing its JSON and keeping nothing {ms(floor)}",
                took / floor,
            )
            client = Mcp(f"{gateway.url}/api/ai/mcp/")
            for tool, arguments in [
                ("search_traces", {"search_depth": 100}),
                ("search_traces", {"attributes": {"user.id": "nobody"}}),
                ("get_service_dependencies", {}),
                ("get_span_statistics", {}),
                ("get_attributes", {}),
                ("find_root_cause", {}),
            ]:
                row(
                    f"`{tool}` {json.dumps(arguments) if arguments else ''}",
                    ms(median_time(partial(client.call, tool, **arguments), 3)),
                )
            command = partial(
                subprocess.run, [COMMAND, "call", "--url", gateway.url, "get_services"], check=True, capture_output=True
            )
            row("`jaeger-ai-gateway call get_services`", ms(median_time(command, 5)))
