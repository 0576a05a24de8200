import json
import unicodedata

from hypothesis import given, strategies

from jaeger_ai_gateway.observability.terminal import inert, one_line

_TEXTS = strategies.text(strategies.characters(max_codepoint=0xFF) | strategies.characters(codec="utf-8"))


@given(_TEXTS)
def test_no_controls(text):
    """Only tabs and line feeds are left, and on one line not even those."""
    assert {each for each in inert(text) if unicodedata.category(each) == "Cc"} <= {"\t", "\n"}
    assert not any(unicodedata.category(each) == "Cc" for each in one_line(text))


@given(_TEXTS)
def test_json_keeps_its_meaning(text):
    """A script reads the same value from a document that is safe to show."""
    assert json.loads(inert(json.dumps({text: [text]}, ensure_ascii=False, indent=2))) == {text: [text]}
