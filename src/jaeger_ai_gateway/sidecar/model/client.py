"""One call to the model: streamed, retried, traced, and its failures put into words."""

import re
from typing import Any
from urllib.parse import urlsplit

import openai
from opentelemetry.trace import SpanKind

from jaeger_ai_gateway.observability.spans import own_span
from jaeger_ai_gateway.parsing.addresses import without_secrets
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.text import clipped, without_echoes
from jaeger_ai_gateway.sidecar.chat import Chat
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.model.providers import PROVIDERS, Endpoint
from jaeger_ai_gateway.sidecar.model.reply import Reply
from jaeger_ai_gateway.wire.failures import describe_failure

# The library waits as Retry-After says, or else from half a second, doubling.
RETRIES = 4

# Only OpenAI has a code for this.
_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long|input token count", re.IGNORECASE)
# Without some key the library would take OPENAI_API_KEY, whoever the server is.
_NO_KEY = "none"


class ContextOverflow(AgentError):
    pass


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._library = openai.AsyncOpenAI(api_key=_NO_KEY, base_url=endpoint.url, max_retries=RETRIES)
        self._library.chat.completions  # noqa: B018 - Imports now what would stall the first turn.
        self._server = f"The model server at {without_secrets(endpoint.url)}"

    async def complete(self, request: JsonObject, chat: Chat) -> Reply:
        """Passes text and reasoning on to the chat as they come. Raises `AgentError`."""
        endpoint = self.endpoint
        described = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": PROVIDERS[endpoint.provider].span_name,
            "gen_ai.request.model": endpoint.model,
            "server.address": urlsplit(endpoint.url).hostname or "",
        }
        try:
            key = endpoint.key()
        except InvalidInput as error:
            raise AgentError(str(error)) from error
        try:
            with own_span(f"chat {endpoint.model}", SpanKind.CLIENT, described) as span:
                reply = await self._stream(request, key, chat)
                outcome: JsonObject = {
                    "gen_ai.response.model": reply.model,
                    "gen_ai.response.finish_reasons": [reply.finish_reason],
                    "gen_ai.usage.input_tokens": reply.usage.prompt_tokens,
                    "gen_ai.usage.output_tokens": reply.usage.completion_tokens,
                }
                span.set_attributes({name: value for name, value in outcome.items() if value})
                return reply
        except openai.APIError as error:
            raise self._explained(error, key) from None
        except InvalidInput as error:
            raise AgentError(f"{self._server} sent a reply that {error}.") from None

    async def _stream(self, request: JsonObject, key: str, chat: Chat) -> Reply:
        async def tell_of_retry(retry: Any) -> None:
            trouble = f"answered HTTP {retry.status_code}" if retry.status_code else "did not answer"
            await chat.think(f"The model server {trouble}; trying again in {retry.planned_delay:.1f}s.\n")

        reply = Reply()
        library = self._library.with_options(api_key=key or _NO_KEY, on_retry=tell_of_retry)
        stream = await library.chat.completions.create(
            model=self.endpoint.model, stream=True, stream_options={"include_usage": True}, **request
        )
        async with stream:
            while (chunk := await _next_chunk(stream)) is not None:
                reasoning, text = reply.add(chunk)
                if reasoning:
                    await chat.think(reasoning)
                if text:
                    await chat.say(text)
        if not reply.finish_reason:
            raise InvalidInput("ends early, or is not a stream of chat completions")
        return reply

    def _explained(self, error: openai.APIError, key: str) -> AgentError:
        endpoint, server = self.endpoint, self._server
        if isinstance(error, openai.APIConnectionError):
            return AgentError(f"{server} cannot be reached: {describe_failure(error)}. Check --base-url.")
        status = error.status_code if isinstance(error, openai.APIStatusError) else 0
        said = clipped(without_echoes(_server_message(error.body) or error.message, [key]), 400)
        # Gemini answers 400 to a wrong key.
        if status in (401, 403) or (status == 400 and "api key" in said.lower()):
            # Its words are left out, as some servers quote a part of the key.
            problem = "refused the API key" if key else "needs an API key"
            return AgentError(f"{server} {problem} (HTTP {status}). {endpoint.key_advice}")
        if status == 404:
            advice = "Check --model, and --base-url, which mostly ends in /v1."
            return AgentError(f"{server} has no model {endpoint.model}. {advice} It said: {said}")
        if status != 429 and (status == 413 or _OVERFLOW.search(said)):
            return ContextOverflow(f"The question and the tools do not fit in the model's context window: {said}")
        problem = "is limiting requests" if status == 429 else "refused the request" if 0 < status < 500 else "failed"
        return AgentError(f"{server} {problem}{f' (HTTP {status})' if status else ''}: {said}")


async def _next_chunk(stream: Any) -> object:
    try:
        chunk = await anext(stream, None)
    except ValueError as error:
        raise InvalidInput("is not JSON") from error
    return chunk.to_dict(warnings=False) if isinstance(chunk, openai.BaseModel) else chunk


def _server_message(body: object) -> str:
    match body:
        case {"message": str(text)} | [{"error": {"message": str(text)}}, *_] | str(text):  # Gemini sends a list.
            return text
    return ""
