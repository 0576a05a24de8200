import json
import subprocess

import pytest
import trio

from tests.support.daemon import run_command
from tests.support.gateway import COMMAND, running_gateway
from tests.support.spans import otlp, span, span_id, write_traces

_TRACE_ID = "1234567e89"  # Also a number in JSON.
_HOSTILE = "op\x1b]0;title\x07\x9b2J"


@pytest.fixture
async def url(tmp_path):
    spans = [span(1, attributes={"http.status_code": 500}), span(2, 1, name=_HOSTILE), span(3, 1)]
    traces = write_traces(tmp_path / "traces.jsonl", otlp(spans, _TRACE_ID.zfill(32)), otlp([span(1, service="bank")]))
    async with running_gateway(traces=[traces]) as gateway:
        yield gateway.url


async def test_prints_json(url):
    """The result is JSON on standard output, and flags may stand among the arguments."""
    done = await run_command("call", "search_traces", "--url", url, "attributes.http.status_code=500", "search_depth=5")
    assert (done.returncode, done.stderr) == (0, "")
    assert [trace["root_service"] for trace in json.loads(done.stdout)["traces"]] == ["shop"]


async def test_span_text_is_inert(url):
    """Escape sequences in a span reach a script as they are, and a terminal not at all."""
    span_ids = f"span_ids={span_id(2)},{span_id(3)}"
    done = await run_command("call", "--url", url, "get_span_details", f"trace_id={_TRACE_ID}", span_ids)
    assert [each["span_name"] for each in json.loads(done.stdout)["spans"]] == [_HOSTILE, "op3"]
    assert done.stdout.replace("\n", "").isprintable()


async def test_lists_tools(url):
    """With no tool it lists them all, with their required and optional arguments."""
    done = await run_command("call", "--url", f"{url}/api/ai/mcp/")
    assert done.returncode == 0
    assert "\nget_trace_topology trace_id= [depth=]" in done.stdout


@pytest.mark.parametrize(
    ("words", "error_type", "cause"),
    [(["get_servies"], "not_found", "get_services"), (["get_services", "limit=many"], "invalid_arguments", "limit")],
)
async def test_failed_call(url, words, error_type, cause):
    """It exits with 1, with the cause on standard error and its type in the JSON."""
    done = await run_command("call", "--url", url, *words)
    assert (done.returncode, json.loads(done.stdout)["error_type"]) == (1, error_type)
    assert cause in done.stderr


async def test_closed_output(url):
    """Piped into a reader that has gone, it ends as other programs do, with no traceback."""
    process = await trio.lowlevel.open_process(
        [COMMAND, "call", "--url", url, "get_services"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    await process.stdout.aclose()
    assert (await process.wait(), await process.stderr.receive_some()) == (141, b"")
