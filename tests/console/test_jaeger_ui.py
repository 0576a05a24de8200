import secrets
import time

import httpx2
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from tests.support.browser import sign_in
from tests.support.gateway import question
from tests.support.jaeger import run_old_jaeger
from tests.support.programs import wait_until
from tests.support.recorder import recording


@pytest.mark.parametrize(("own_path", "base_path"), [("", ""), ("/jaeger", "/jaeger"), ("/jaeger", "/tools/traces")])
def test_real_ui(stage, own_path, base_path):
    """Jaeger 1.31's real UI searches and opens a trace through the gateway, signed in, under any base path."""
    trace_id, started = secrets.token_hex(15).rjust(32, "1"), int((time.time() - 60) * 10**6)
    stored = {"traceId": trace_id, "id": "1" * 16, "name": "checkout", "timestamp": started, "duration": 1000}
    stored |= {"localEndpoint": {"serviceName": "shop"}, "tags": {"basket": "three pears"}}
    with run_old_jaeger(f"--query.base-path={own_path or '/'}") as jaeger:
        httpx2.post(f"{jaeger.ingest_url}/api/v2/spans", json=[stored]).raise_for_status()
        wait_until(lambda: httpx2.get(f"{jaeger.url}{own_path}/api/traces/{trace_id}").is_success, "the trace")
        auth = {"tokens": [{"name": "ann", "token": "ann", "scopes": ["jaeger_ui"]}]}
        gateway = stage.gateway(jaeger={"url": jaeger.url + own_path}, base_path=base_path, auth=auth)
        page = stage.open(f"{gateway.url}/search?service=shop")
        sign_in(page, "ann")
        page.get_by_text("shop: checkout").click()
        page.get_by_role("switch", name="shop checkout").click()
        expect(page.get_by_text("three pears")).to_be_visible()
        assert page.url == f"{gateway.url}/trace/{trace_id}"


def test_panel_below_base_path(stage):
    """The panel's request to /api/ai/chat, which ignores the base path, still reaches the chat."""
    behind = stage.enter(recording())
    behind.reply = HTMLResponse('<head><script>JAEGER_BACKEND_CAPABILITIES = {"aiAssistant":false};</script></head>')
    gateway = stage.gateway(lambda session: session.say("Hello"), jaeger={"url": behind.url}, base_path="/gw")
    post = """body => fetch("/api/ai/chat", {
        method: "POST", headers: {"content-type": "application/json"}, body: JSON.stringify(body)
    }).then(reply => reply.text())"""
    assert '"delta":"Hello"' in stage.open(f"{gateway.url}/search").evaluate(post, question())
