"""The waterfall, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, span_row
from tests.support.spans import otlp, span, write_traces

TRACE = "a" * 32


def extent(row, part):
    """Where each such part of a row starts and ends, in percent of the track."""
    track = row.locator(".track").bounding_box()
    boxes = (each.bounding_box() for each in row.locator(part).all())
    return [
        tuple(round(100 * (box["x"] + end - track["x"]) / track["width"]) for end in (0, box["width"])) for box in boxes
    ]


def test_marks(stage, shop):
    """Bars stand at their times, with the critical path, errors and findings marked. Zooming spreads one span out."""
    page = stage.console(stage.gateway(**shop), f"?trace={TRACE}")
    expect(page.get_by_role("treeitem")).to_have_count(5)
    assert extent(span_row(page, "SELECT items"), ".bar") == [(5, 25)]
    assert extent(span_row(page, "load cart"), ".critical") == [(0, 5), (25, 30)]
    assert extent(span_row(page, "prefetch"), ".critical") == []
    expect(page.get_by_role("treeitem", name="error, Error origin")).to_contain_text("charge")
    page.get_by_label("Findings").get_by_role("button", name="Error origin").click()
    expect(page.get_by_label("Span details")).to_contain_text("Error. card declined")

    span_row(page, "SELECT items").dblclick()
    assert extent(span_row(page, "SELECT items"), ".bar") == [(0, 100)]
    button(page, "Reset zoom").click()
    assert extent(span_row(page, "SELECT items"), ".bar") == [(5, 25)]


def test_keyboard(stage, shop):
    """The keys walk and fold the tree, and show each span's masked details."""
    page = stage.console(stage.gateway(**shop), f"?trace={TRACE}")
    details = page.get_by_label("Span details")
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.get_by_role("tree").press(key)
    expect(details).to_contain_text("db.rows7")
    expect(details).to_contain_text("password")
    expect(details).not_to_contain_text("hunter22")
    for key in ("ArrowLeft", "ArrowLeft", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.get_by_role("treeitem")).to_have_count(4)
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("charge")
    page.keyboard.press("Escape")
    expect(details).to_be_hidden()


@pytest.mark.parametrize("parent_of", [lambda number: 1, lambda number: number - 1], ids=["wide", "deep"])
def test_large(stage, tmp_path, parent_of):
    """At 10,000 spans the page holds only what is in view, and every span can be scrolled to and found."""
    spans = [span(1, end=20_002), *(span(n, parent_of(n), 2 * n, 2 * n + 1, error=n == 7000) for n in range(2, 10_001))]
    gateway = stage.gateway(traces=[write_traces(tmp_path / "large.json", otlp(spans, TRACE))])
    page = stage.console(gateway, f"?trace={TRACE}")
    expect(span_row(page, "op1")).to_be_visible()
    assert page.locator("*").count() < 2000
    page.get_by_role("tree").evaluate("tree => tree.scrollTo(0, tree.scrollHeight)")
    expect(span_row(page, "op10000")).to_be_in_viewport()
    page.get_by_label("Find a span").fill("OP4321")
    expect(span_row(page, "op4321")).to_be_in_viewport()
    button(page, "1 error").click()
    expect(span_row(page, "op7000").get_by_text("op7000")).to_be_in_viewport(ratio=1)
    assert page.locator("*").count() < 2000


def test_odd_traces(stage, tmp_path):
    """A trace of no length, with orphans and a shared id, is drawn and explained. An unknown one gets an error."""
    spans = [
        span(1, 9, 0, 0),
        span(2, 8, 0, 0, name="first"),
        span(2, 1, 0, 0, name="second", attributes={"k": "mine"}),
    ]
    gateway = stage.gateway(traces=[write_traces(tmp_path / "odd.json", otlp(spans, TRACE))])
    page = stage.console(gateway, f"?trace={TRACE}")
    expect(page.get_by_text("Duplicate span ids")).to_be_visible()
    span_row(page, "second").click()
    expect(page.get_by_label("Span details")).to_contain_text("kmine")
    assert "NaN" not in page.content()
    expect(stage.console(gateway, "?trace=beef").get_by_role("alert")).to_contain_text("beef")
