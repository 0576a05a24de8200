"""The `sidecar` command as a process."""

import os
import secrets
import subprocess

import httpx2
import pytest
import trio

from jaeger_ai_gateway.cli import exit_codes
from tests.support.gateway import COMMAND, gateway_client, gateway_process, question, running_gateway, text_of
from tests.support.models import call, chat_model
from tests.support.programs import wait_until
from tests.support.sidecars import sidecar_process


@pytest.mark.parametrize(
    ("flags", "said", "exit_code"),
    [
        ("", "one of the arguments --model --exec --offline is required", exit_codes.USAGE),
        ("--offline --base-url x", "--base-url goes only with --model", exit_codes.USAGE),
        ("--offline --listen 0.0.0.0:0", "needs --secret-file", exit_codes.BAD_CONFIG),
        ("--offline --secret-file /dev/null", "must hold one word", exit_codes.BAD_CONFIG),
        ("--model m --base-url localhost:1", "--base-url: must be a URL", exit_codes.BAD_CONFIG),
        ("--exec", "needs a command", exit_codes.BAD_CONFIG),
        ("--exec no-such-agent --acp", "there is no program 'no-such-agent'", exit_codes.BAD_CONFIG),
        ("--exec true", "or --preset none if you have confined it", exit_codes.BAD_CONFIG),
        ("--exec claude", "use claude-agent-acp", exit_codes.BAD_CONFIG),
    ],
)
def test_refuses(flags, said, exit_code):
    """A mistake ends the command with its cause, before anything listens."""
    command = [COMMAND, "sidecar", "--listen", "127.0.0.1:0", *flags.split()]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == exit_code
    assert said in ended.stderr
    assert "Traceback" not in ended.stderr


async def test_secret_file(tmp_path, traces):
    """A secret saved with a byte order mark and CRLF lets in the gateway that has it, and no other."""
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfopen-sesame\r\n")
    with sidecar_process("--offline", "--secret-file", tmp_path / "secret") as sidecar:
        for headers, said in ({"Authorization": "Bearer open-sesame"}, "`ledger`"), ({}, "HTTP 401"):
            async with running_gateway(
                ai={"agent_url": sidecar.url, "agent_headers": headers}, traces=traces
            ) as gateway:
                assert said in text_of(await gateway.chat(question("Which services are there?")))
        assert "open-sesame" not in sidecar.output()


async def test_checks_the_model():
    """At start, the log names the models on offer in place of a retired one."""
    async with chat_model([], offers=["gpt-new"]) as model:
        with sidecar_process("--model", "gpt-old", "--base-url", f"{model.url}/v1") as sidecar:
            await trio.to_thread.run_sync(wait_until, lambda: "not on offer" in sidecar.output(), "the check")
            assert "It offers: gpt-new." in sidecar.output()


async def test_one_trace(jaeger, traces):
    """A turn is one trace, with a span for each model call that holds neither the prompt nor the key."""
    trace_id, key = secrets.token_hex(16), "sk-0123456789abcdef"
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.ingest_url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
    async with chat_model([[call("get_services")], "Done."]) as model:
        flags = "--model", "gpt-mock", "--base-url", f"{model.url}/v1"
        with (
            sidecar_process(*flags, env={**exporting, "OPENAI_API_KEY": key}) as sidecar,
            gateway_process(env=os.environ | exporting, traces=traces, ai={"agent_url": sidecar.url}) as process,
        ):
            async with gateway_client(process.url) as gateway:
                await gateway.chat(question("a private question"), {"traceparent": f"00-{trace_id}-{'1' * 16}-01"})

            def whole_trace():
                found = httpx2.get(f"{jaeger.url}/api/traces/{trace_id}", trust_env=False).json()["data"]
                spans = found[0]["spans"] if found else []
                names = [span["operationName"] for span in spans]
                return spans if {"invoke_agent", "invoke_agent gpt-mock"} <= set(names) else None

            spans = await trio.to_thread.run_sync(wait_until, whole_trace, "the turn's spans")

    by_name = {span["operationName"]: span for span in spans}
    agent = by_name["invoke_agent gpt-mock"]
    assert agent["references"][0]["spanID"] == by_name["invoke_agent"]["spanID"]
    below = [span for span in spans if [each["spanID"] for each in span["references"]] == [agent["spanID"]]]
    assert sorted(span["operationName"] for span in below) == [*["chat gpt-mock"] * 2, "tools/call get_services"]
    tags = {tag["key"]: tag["value"] for tag in by_name["chat gpt-mock"]["tags"]}
    assert (tags["gen_ai.provider.name"], tags["gen_ai.usage.input_tokens"]) == ("openai", 100)
    assert key not in str(spans)
    assert "private question" not in str(spans)
