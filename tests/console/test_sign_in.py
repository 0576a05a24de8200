"""Tokens, tenants and the theme, in real Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse, JSONResponse

from tests.support.browser import answered, button, sign_in, span_row
from tests.support.recorder import recording
from tests.support.spans import otlp, span

TRACE = "a" * 32
AUTH = {
    "tokens": [
        {"name": "ann", "token": "ann-secret", "tenants": ["acme", "zeta"]},
        {"name": "root", "token": "root-secret", "scopes": ["jaeger_ui", "inspect"]},
    ]
}


@pytest.fixture
def behind(stage):
    recorder = stage.enter(recording())
    recorder.reply = JSONResponse({"result": otlp([span(1, name="stored")], TRACE)})
    return recorder


def test_token_and_tenant(stage, behind):
    """Below a base path, a token and a tenant hold for the chat, its UI tools and the waterfall, until signing out."""

    async def script(session):
        await session.say(str((await session.call("show_trace", trace_id=TRACE))["structuredContent"]))

    tenancy = {"enabled": True, "header": "x-org"}
    gateway = stage.gateway(script, auth=AUTH, base_path="/a/b", multi_tenancy=tenancy, jaeger={"url": behind.url})
    page = stage.console(gateway)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    sign_in(page, " Bearer ann-secret ")
    page.get_by_label("Tenant").select_option("zeta")
    button(page, "Continue").click()
    expect(answered(page, "show it")).to_contain_text("'span_count': 1")
    assert {each.headers["x-org"] for each in behind.requests if TRACE in each.target} == {"zeta"}
    expect(button(page, "Inspector")).to_have_count(0)
    assert "secret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")

    page.reload()
    expect(span_row(page, "stored")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert not page.context.cookies()


def test_typed_tenant(stage, behind):
    """With tenancy and no auth, the user types a tenant, is told of an unknown one, and can change it."""
    gateway = stage.gateway(multi_tenancy={"enabled": True, "tenants": ["acme"]}, jaeger={"url": behind.url})
    page = stage.console(gateway, f"?trace={TRACE}")
    for tenant, outcome in (("acne", page.get_by_text("is unknown")), ("acme", span_row(page, "stored"))):
        page.get_by_label("Tenant").fill(tenant)
        button(page, "Continue").click()
        expect(outcome).to_be_visible()
    page.get_by_title("Change tenant").click()
    expect(page.get_by_text("Choose a tenant")).to_be_visible()


def test_link_to_jaeger(stage, behind):
    """A link to Jaeger's UI leads through signing in to that page; without its scope, to the trace in the console."""
    gateway = stage.gateway(auth=AUTH, base_path="/gw", jaeger={"url": behind.url})
    link = f"{gateway.url}/trace/{TRACE}?uiFind=x"
    page = stage.open(link)
    sign_in(page, "ann-secret")
    expect(span_row(page, "stored")).to_be_visible()
    page.goto(link)
    expect(span_row(page, "stored")).to_be_visible()

    behind.reply = HTMLResponse("<h1>Jaeger UI</h1>")
    page = stage.open(link)
    sign_in(page, "root-secret")
    expect(page.get_by_role("heading")).to_have_text("Jaeger UI")
    assert page.url == link


def test_next_stays_here(stage, behind):
    """Signing in leads to no other site, whatever the link says."""
    gateway, host = stage.gateway(auth=AUTH), behind.url.removeprefix("http://")
    for target in (behind.url, f"//{host}", f"/\\{host}", f"/\t/{host}"):
        page = stage.console(gateway, f"?{urlencode({'next': target})}")
        sign_in(page, "root-secret")
        expect(button(page, "Sign out")).to_be_visible()
    assert not behind.requests


def test_theme(stage, shop):
    """The theme is the system's until the user switches it, and then it is remembered."""
    page = stage.console(stage.gateway(**shop), color_scheme="dark")

    def is_dark():
        page.get_by_label("Question").wait_for()
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert is_dark()
    button(page, "Switch between light and dark").click()
    page.reload()
    assert not is_dark()
