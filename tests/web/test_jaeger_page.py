from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.web.jaeger_page import gateway_location, with_assistant, with_base


@pytest.mark.parametrize(
    "page",
    [
        b"const JAEGER_BACKEND_CAPABILITIES = DEFAULT_BACKEND_CAPABILITIES;",
        b'const JAEGER_STORAGE_CAPABILITIES = {"archiveStorage":false};',
        b"JAEGER_BACKEND_CAPABILITIES = {not: json};",
    ],
)
def test_other_pages(page):
    """A page without the setting stays as it is."""
    assert with_assistant(page, True) == page


def test_other_capabilities():
    """Capabilities of later Jaegers are kept, nested ones too, and stay inside the script."""
    page = rb'a; JAEGER_BACKEND_CAPABILITIES = {"new":{"x":"\u003c/script>"}%s}; b = {};'
    assert with_assistant(page % b"", True) == page % b',"aiAssistant":true'


def test_base():
    """The base that Jaeger wrote becomes the gateway's. A script that works it out is left alone."""
    assert with_base(b'<base href="/jaeger/" x>', "http://jaeger:1/jaeger", "") == b'<base href="/" x>'
    script = b"""'<base href="' + safe + '"'"""
    assert with_base(script, "http://jaeger:1", "/gw") == script


def test_lookalike_location():
    """An address that merely starts like Jaeger's is not taken for it."""
    assert gateway_location("http://jaeger:12/x", "http://jaeger:1/", "http://jaeger:1", "") == "http://jaeger:12/x"


@given(st.text("/\\.a?#@:", max_size=12), st.sampled_from(["", "/gw"]))
def test_locations_stay(path, base_path):
    """A browser that follows a redirect within Jaeger stays at the gateway."""
    location = gateway_location(f"http://jaeger/{path}", "http://jaeger/x", "http://jaeger", base_path)
    assert urlsplit(urljoin("http://gateway/", location.replace("\\", "/"))).netloc == "gateway"
