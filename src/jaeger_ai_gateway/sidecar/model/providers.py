"""Where a model is served, and with which key."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

import attrs

from jaeger_ai_gateway.parsing.addresses import is_loopback, parse_url, without_secrets
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sidecar.credentials import checked_credential, read_credential


class Provider(NamedTuple):
    url: str
    key_variables: tuple[str, ...]
    model_names: str  # A pattern for the start of its models' names.
    span_name: str  # For `gen_ai.provider.name`.


PROVIDERS = {
    # Only Ollama tags its names, as in gpt-oss:20b.
    "ollama": Provider("http://localhost:11434/v1", ("OLLAMA_API_KEY",), r"(?!ft:).*:|gpt-oss", "ollama"),
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), r"(chat)?gpt-|o\d|ft:", "openai"),
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), r"claude-", "anthropic"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        r"(models/|google/)?gemini-",
        "gcp.gemini",
    ),
}

# Recent ones take no tools in chat completions. A server that asks for the other API gets it, whatever the name.
_NEEDS_RESPONSES = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")


@attrs.frozen(kw_only=True)
class Endpoint:
    model: str
    provider: str
    url: str
    key_file: str
    key_variables: tuple[str, ...]
    prefers_responses: bool  # To chat completions.

    @property
    def is_hosted(self) -> bool:
        """At the provider's own service."""
        return self.provider != "ollama" and _provider_at(self.url) == self.provider

    @property
    def description(self) -> str:
        return f"The model server at {without_secrets(self.url)}"

    def key(self) -> str:
        """Read anew for each call, so that it can be rotated. Raises `InvalidInput`; empty if none is needed."""
        if self.key_file:
            return read_credential(self.key_file, "--api-key-file")
        for variable in self.key_variables:
            if value := os.environ.get(variable):
                return checked_credential(value, variable)
        if self.is_hosted:
            raise InvalidInput(f"There is no API key for {self.model}. {self.key_advice}")
        return ""

    @property
    def key_advice(self) -> str:
        variable = f"{self.key_variables[0]} set, or with " if self.key_variables else ""
        return f"Start the sidecar with {variable}--api-key-file."


def find_endpoint(model: str, provider: str | None, base_url: str | None, key_file: str | None) -> Endpoint:
    if not model.strip():
        raise InvalidInput("--model: must not be blank")
    try:
        given = parse_url(base_url, "http", "https").rstrip("/") if base_url else ""
    except InvalidInput as error:
        raise InvalidInput(f"--base-url: {error}") from error
    url = given.removesuffix("/chat/completions").removesuffix("/responses")
    by_name = next((name for name, each in PROVIDERS.items() if re.match(each.model_names, model.lower())), None)
    chosen = provider or _provider_at(url) or by_name or ("openai" if url else "ollama")
    url = url or PROVIDERS[chosen].url
    # A key that happens to be in the environment must not go to some other host unasked.
    gets_key = provider or _provider_at(url) or is_loopback(urlsplit(url).hostname or "")
    variables = PROVIDERS[chosen].key_variables if gets_key else ()
    is_openais = _provider_at(url) == "openai" or bool(_NEEDS_RESPONSES.match(model.strip().lower()))
    return Endpoint(
        model=model.strip(),
        provider=chosen,
        url=url,
        key_file=key_file or "",
        key_variables=variables,
        prefers_responses=given.endswith("/responses") if given not in ("", url) else is_openais,
    )


def _provider_at(url: str) -> str | None:
    return next((name for name, each in PROVIDERS.items() if urlsplit(each.url)[:2] == urlsplit(url)[:2]), None)
