import pytest

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sidecar.model.providers import PROVIDERS, find_endpoint


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    """Each variable holds its own name. These tests make no request."""
    for provider in PROVIDERS.values():
        for variable in provider.key_variables:
            monkeypatch.setenv(variable, variable)


@pytest.mark.parametrize(
    ("model", "provider", "key"),
    [
        ("gpt-5", "openai", "OPENAI_API_KEY"),
        ("o4-mini", "openai", "OPENAI_API_KEY"),
        ("ft:gpt-4o:acme::1", "openai", "OPENAI_API_KEY"),
        ("Claude-Sonnet-4-5", "anthropic", "ANTHROPIC_API_KEY"),
        ("gemini-2.5-flash", "gemini", "GEMINI_API_KEY"),
        ("gpt-oss:20b", "ollama", "OLLAMA_API_KEY"),
        ("qwen3", "ollama", "OLLAMA_API_KEY"),
    ],
)
def test_by_name(model, provider, key):
    """The model's name alone gives the address and the key."""
    endpoint = find_endpoint(model, None, None, None)
    assert (endpoint.url, endpoint.key()) == (PROVIDERS[provider].url, key)


@pytest.mark.parametrize(
    ("provider", "url", "key"),
    [
        (None, "https://models.example/v1", ""),
        (None, "http://api.openai.com/v1", ""),
        ("openai", "https://models.example/v1", "OPENAI_API_KEY"),
        (None, "http://localhost:4000/v1", "OPENAI_API_KEY"),
        (None, "https://api.anthropic.com/v1/", "ANTHROPIC_API_KEY"),
    ],
)
def test_key_stays_home(provider, url, key):
    """A key from the environment goes to its provider or to loopback, and elsewhere only with --provider."""
    assert find_endpoint("gpt-5", provider, url, None).key() == key


def test_missing_key(monkeypatch):
    """A provider that needs a key says which variable to set. Ollama needs none."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OLLAMA_API_KEY")
    with pytest.raises(InvalidInput, match=r"no API key for claude-x\. Start the sidecar with ANTHROPIC_API_KEY set"):
        find_endpoint("claude-x", None, None, None).key()
    assert find_endpoint("qwen3", None, None, None).key() == ""


@pytest.mark.parametrize(
    ("model", "url", "prefers_responses"),
    [
        ("o4-mini", None, True),
        ("claude-x", None, False),
        ("gpt-6-x", "http://localhost:1/v1", True),
        ("gpt-6-x", "http://localhost:1/v1/chat/completions", False),
        ("gpt-oss", "http://localhost:1/v1", False),
        ("m", "http://localhost:1/v1/responses", True),
    ],
)
def test_api(model, url, prefers_responses):
    """OpenAI and its recent models get the Responses API. A whole route as the base URL says which to use."""
    assert find_endpoint(model, None, url, None).prefers_responses == prefers_responses


def test_pasted_url():
    """The whole route, as providers' examples show it, works as a base URL."""
    assert find_endpoint("m", None, "http://localhost:1/v1/chat/completions", None).url == "http://localhost:1/v1"
