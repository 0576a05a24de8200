"""An approval runs the call that was read, once, and the page says truly what became of it."""

import pytest
import trio
from playwright.sync_api import expect

from jaeger_ai_gateway.wire.jsonrpc import RpcError
from tests.support.browser import answered, ask, button
from tests.support.external import external_server
from tests.support.programs import wait_until

ANSWER = "**/api/ai/tool-result"


@pytest.fixture
def wiki(stage):
    server = stage.enter(external_server())
    server.queries = []
    server.on_call = lambda arguments: server.queries.append(arguments["query"])
    return server


@pytest.fixture
def asked(stage, shop, wiki):
    """Opens the console before an agent that follows the script, and asks."""

    def open_and_ask(script):
        servers = {"wiki": {"url": wiki.url, "tools": {"delete": {"approval": True}}}}
        page = stage.console(stage.gateway(script, external_servers=servers, **shop))
        ask(page, "delete it")
        return page

    return open_and_ask


def deleting(query, prompts):
    async def script(session):
        prompts.append("\n".join(session.prompt))
        if len(prompts) == 1:
            await session.call("wiki__delete", query=query)

    return script


@pytest.mark.parametrize("is_waiting", [True, False], ids=["already waiting", "asked next"])
def test_double_click(asked, wiki, is_waiting):
    """A second click, wherever the next call's button has slid to, does not approve that call."""

    async def script(session):
        async with trio.open_nursery() as nursery:
            for query in ("one", "two"):
                if is_waiting:
                    nursery.start_soon(lambda query=query: session.call("wiki__delete", query=query))
                else:
                    await session.call("wiki__delete", query=query)

    page = asked(script)
    expect(button(page, "Approve")).to_have_count(2 if is_waiting else 1)
    first, second = (page.get_by_label("Approval").filter(has_text=f'"{query}"') for query in ("one", "two"))
    expect(button(first, "Approve")).to_be_enabled()
    # In the page, so that the second click is prompt however busy the machine is.
    button(first, "Approve").evaluate("""async first => {
        first.click();
        let next;
        while (!(next = document.querySelector(".approval.is-open .primary"))) await new Promise(requestAnimationFrame);
        next.click();
    }""")
    expect(button(second, "Approve")).to_be_enabled()
    button(second, "Approve").dispatch_event("click", {"detail": 2})  # Of a very slow double click.
    button(second, "Refuse").click()
    expect(page.get_by_role("article")).to_have_attribute("aria-busy", "false")
    assert wiki.queries == ["one"]


def test_try_again(asked, wiki):
    """A call that ran before its turn failed stays on the page, and the model is told of it."""
    prompts = []

    async def script(session):
        await deleting("page-7", prompts)(session)
        if len(prompts) == 1:
            raise RpcError(-32000, "the model is overloaded")

    page = asked(script)
    button(page, "Approve").click()
    button(page, "Try again").click()
    expect(page.get_by_role("article").nth(1)).to_have_attribute("aria-busy", "false")
    expect(page.get_by_label("Approval")).to_contain_text("You approved this call.")
    assert "do not repeat" in prompts[1]
    assert prompts[1].count("page-7") == 2  # The call, and its result.
    assert wiki.queries == ["page-7"]


@pytest.mark.parametrize(
    ("approves", "shown", "told"),
    [(True, "It may have run", "It may have run"), (False, "did not run", "before it could run")],
)
@pytest.mark.parametrize("ending", ["Stop", "the agent fails"])
def test_cut_off(stage, asked, wiki, ending, approves, shown, told):
    """If the turn ends before the result, the user and the model both learn whether the call may have run."""
    prompts, fails = [], trio.Event()

    async def script(session):
        if prompts:
            return await deleting("", prompts)(session)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deleting("hang", prompts), session)
            await fails.wait()
            nursery.cancel_scope.cancel()
        raise RpcError(-32000, "the model is overloaded")

    page = asked(script)
    expect(button(page, "Approve")).to_be_visible()
    if approves:
        button(page, "Approve").click()
        wait_until(lambda: wiki.queries, "the call")
    if ending == "Stop":
        button(page, "Stop").click()
    else:
        stage.run(fails.set)
    expect(page.get_by_label("Approval")).to_contain_text(shown)
    expect(page.get_by_role("article")).to_have_attribute("aria-busy", "false")
    answered(page, "did it?")
    assert told in prompts[1]


@pytest.mark.parametrize(
    ("fail", "is_in_doubt"),
    [(lambda route: route.abort(), True), (lambda route: route.fulfill(status=429, json={"error": "slow"}), False)],
    ids=["lost", "turned away"],
)
def test_answer_fails(asked, wiki, fail, is_in_doubt):
    """The buttons return after an answer that failed, with a warning if it may have arrived."""
    page = asked(deleting("one", []))
    page.route(ANSWER, fail, times=1)
    button(page, "Approve").click()
    card = page.get_by_label("Approval")
    expect(card.locator(".problem")).to_be_visible()
    assert ("may have run" in card.inner_text()) == is_in_doubt
    button(page, "Approve").click()
    expect(card).to_contain_text("You approved this call.")
    expect(page.get_by_role("article")).to_have_attribute("aria-busy", "false")
    assert wiki.queries == ["one"]


def test_reply_to_answer_is_lost(asked, wiki):
    """An approval that arrived, though the page never heard so, is not shown as a call that did not run."""
    page = asked(deleting("one", []))
    page.route(ANSWER, lambda route: (route.fetch(), route.abort()))
    button(page, "Approve").click()
    expect(page.get_by_label("Approval")).to_contain_text("The call's result says what happened")
    expect(button(page, "Approve")).to_have_count(0)
    assert wiki.queries == ["one"]
