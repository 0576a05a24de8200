"""Span text, model output and a server's replies stay text."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import answered, button
from tests.support.external import external_server
from tests.support.recorder import recording
from tests.support.spans import otlp, span, write_traces

TRACE = "a" * 32
MARKUP = '<img src="{url}/a" onerror="window.ran=1"><script>window.ran=1</script>'
MARKDOWN = """\
{markup}

<iframe src="{url}/b"></iframe><style>*{{background:url({url}/c)}}</style><form action="{url}"><input></form>

![chart]({url}/d) ![ref][e] [one](javascript:window.ran=1) [two](JaVa&#x53;cript:window.ran=1)
<javascript:window.ran=1> [three](data:text/html,x) [four](//other.example) [five](/\\other.example)
[docs]({url}/f "x\\" onclick=\\"window.ran=1")

Foo.<init> and `<b>`

[e]: {url}/e
"""


@pytest.mark.parametrize("bypass_csp", [False, True], ids=["with the policy", "by the code alone"])
def test_inert(stage, tmp_path, bypass_csp):
    """HTML is shown as written, a script link is no link, and no image is fetched."""
    stranger = stage.enter(recording())
    markup = MARKUP.format(url=stranger.url)
    fields = {"attributes": {markup: markup}, "events": [(markup, 1, {})], "error": markup}
    traces = [write_traces(tmp_path / "t.json", otlp([span(1, name=markup, service=markup, **fields)], TRACE))]
    schema = {"type": "object", "properties": {markup: {"enum": [markup], "description": markup}}}
    servers = {"wiki": {"url": stage.enter(external_server(schemas={markup: schema})).url, "inspect": True}}

    async def script(session):
        await session.update("tool_call", toolCallId="1", title=markup, rawInput={"a": markup}, status="completed")
        await session.call("get_span_statistics")
        await session.call("highlight_spans", trace_id=TRACE, span_ids=["1"])
        for character in MARKDOWN.format(markup=markup, url=stranger.url):
            await session.say(character)

    page = stage.console(stage.gateway(script, traces=traces, external_servers=servers), bypass_csp=bypass_csp)
    expect(page.locator(".services")).to_contain_text(markup)
    answer = answered(page, markup)
    expect(answer.locator(".prose")).to_contain_text("Foo.<init> and <b>")
    answer.locator("summary").first.click()
    for place in (".question", ".call-body", ".data", ".prose", ".headline", ".findings", ".row", ".fetched"):
        expect(page.locator(place).first).to_contain_text("<script>window.ran=1</script>")
    for target in answer.locator(".prose a").evaluate_all("links => links.map(link => link.href)"):
        assert target.startswith((stranger.url, page.url.partition("/api/")[0]))
    expect(answer.get_by_role("link", name="docs")).to_have_attribute("rel", "noopener noreferrer")

    button(page, "Inspector").click()
    page.get_by_label("Server", exact=True).select_option("wiki")
    button(page, markup).click()
    page.locator(".field select").select_option(index=1)
    button(page, "Call").click()
    expect(page.get_by_label("Result")).to_contain_text("<script>")

    assert page.locator("main :is(img, script, iframe, style, [onclick], [onerror]), .log input").count() == 0
    assert page.evaluate("window.ran") is None
    assert not stranger.requests


def test_policy(stage, shop):
    """Should markup ever get past the code, the browser refuses it."""
    page = stage.console(stage.gateway(**shop))
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
