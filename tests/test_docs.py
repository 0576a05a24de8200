import re

import attrs

from jaeger_ai_gateway.config.limits import CallerLimits, Limits
from tests.support.programs import REPOSITORY
from tests.support.tool_reference import PAGE, current_page

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_tool_reference():
    """The reference is what `make docs` would write now."""
    assert PAGE.read_text() == current_page()


def test_limits():
    """The table of limits has every key."""
    keys = [f"limits.{name}" for name in attrs.fields_dict(Limits) if name != "per_caller"]
    keys += [f"limits.per_caller.{name}" for name in attrs.fields_dict(CallerLimits)]
    table = (REPOSITORY / "docs/limits.md").read_text()
    assert [key for key in keys if f"`{key}`" not in table] == []


def test_links():
    """Each link leads to a file, and to a heading if it names one. The README lists every page."""
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page,
                    anchor,
                )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
