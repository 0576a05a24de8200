"""One call to the model: streamed, retried and traced, in the API that the server takes."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import structlog
from opentelemetry.trace import SpanKind

from jaeger_ai_gateway.observability.spans import own_span
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.chat import Chat
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.model.catalog import Window, describe_offer, find_window, is_offered, offered_models
from jaeger_ai_gateway.sidecar.model.chat_api import ChatReply
from jaeger_ai_gateway.sidecar.model.failures import NoSuchModel, explained, is_quota_empty, server_words
from jaeger_ai_gateway.sidecar.model.providers import PROVIDERS, Endpoint
from jaeger_ai_gateway.sidecar.model.reply import Reply, StreamedError
from jaeger_ai_gateway.sidecar.model.responses_api import ResponsesReply
from jaeger_ai_gateway.wire.failures import describe_failure

# The library waits as Retry-After says, or else from half a second, doubling.
RETRIES = 4

# Without some key the library would take OPENAI_API_KEY, whoever the server is.
_NO_KEY = "none"
_FAILURES = (openai.APIError, StreamedError, InvalidInput)
_POINTS_TO_RESPONSES = re.compile(r"/responses|responses api", re.IGNORECASE)

_log = structlog.get_logger()


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        http = openai.DefaultAsyncHttpxClient(event_hooks={"response": [_mark_empty_quota]})
        self._library = openai.AsyncOpenAI(
            api_key=_NO_KEY, base_url=endpoint.url, max_retries=RETRIES, http_client=http
        )
        # The APIs to try, in order. Once one has taken tools it is the only one, since a transcript cannot change APIs.
        self._apis: list[type[Reply]] = [ChatReply, ResponsesReply]
        if endpoint.prefers_responses:
            self._apis = [ResponsesReply] if endpoint.is_hosted else [ResponsesReply, ChatReply]

    async def check(self) -> None:
        """Logs what would make every turn fail. The sidecar serves all the same, so that the chat says it too, and
        since some servers take names that they do not list."""
        model = self.endpoint.model
        try:
            library = self._keyed_library()
        except AgentError as error:
            _log.warning("every turn will fail", reason=str(error))
            return
        try:
            offered = await offered_models(library, self.endpoint)
        except _FAILURES as error:
            failure = self._explained(error, library)
            reason = (
                f"{self.endpoint.description} has no list of models." if isinstance(failure, NoSuchModel) else failure
            )
            _log.warning("the model was not checked", reason=str(reason))
            return
        if is_offered(model, offered):
            _log.info("the model is on offer", model=model)
        else:
            reason = f"{self.endpoint.description} does not list {model}. {describe_offer(model, offered)}"
            _log.warning("the model is not on offer", reason=reason)

    async def window(self, given: int | None) -> Window:
        return await find_window(self._keyed_library(), self.endpoint, given)

    async def complete(
        self, messages: list[JsonObject], functions: list[JsonObject], chat: Chat, *, may_call: bool
    ) -> Reply:
        """Passes text and reasoning on to the chat as they come. Raises `AgentError`."""
        endpoint, library = self.endpoint, self._keyed_library()
        described = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": PROVIDERS[endpoint.provider].span_name,
            "gen_ai.request.model": endpoint.model,
            "server.address": urlsplit(endpoint.url).hostname or "",
        }
        options = {"model": endpoint.model, "stream": True} | (
            {"tool_choice": "none"} if functions and not may_call else {}
        )
        try:
            with own_span(f"chat {endpoint.model}", SpanKind.CLIENT, described) as span:
                reply, stream = await self._open(library, messages, functions, options, chat)
                async with stream:
                    await _read(stream, reply, chat)
                outcome: JsonObject = {
                    "gen_ai.response.model": reply.model,
                    "gen_ai.response.finish_reasons": [reply.finish_reason],
                    "gen_ai.usage.input_tokens": reply.input_tokens,
                    "gen_ai.usage.output_tokens": reply.output_tokens,
                }
                span.set_attributes({name: value for name, value in outcome.items() if value})
                return reply
        except _FAILURES as error:
            failure = self._explained(error, library)
        if isinstance(failure, NoSuchModel):
            with suppress(*_FAILURES):
                offer = describe_offer(endpoint.model, await offered_models(library, endpoint))
                failure = AgentError(f"{failure}\n\n{offer}")
        raise failure

    async def _open(
        self,
        library: openai.AsyncOpenAI,
        messages: list[JsonObject],
        functions: list[JsonObject],
        options: JsonObject,
        chat: Chat,
    ) -> tuple[Reply, openai.AsyncStream[object]]:
        async def tell_of_retry(retry: Any) -> None:
            trouble = f"answered HTTP {retry.status_code}" if retry.status_code else "did not answer"
            await chat.notice(f"The model server {trouble}; trying again in {retry.planned_delay:.1f}s.")

        async def ask(api: type[Reply]) -> tuple[Reply, openai.AsyncStream[object]]:
            body = api.request(messages, functions) | options
            stream = await library.with_options(on_retry=tell_of_retry).post(
                api.path, cast_to=object, body=body, stream=True, stream_cls=openai.AsyncStream[object]
            )
            if functions:
                self._apis = [api]
            return api(), stream

        first, *others = self._apis
        try:
            return await ask(first)
        except openai.APIStatusError as error:
            if not others or not _wants_other_api(first, error):
                raise
        return await ask(others[0])

    def _keyed_library(self) -> openai.AsyncOpenAI:
        try:
            return self._library.with_options(api_key=self.endpoint.key() or _NO_KEY)
        except InvalidInput as error:
            raise AgentError(str(error)) from error

    def _explained(
        self, error: openai.APIError | StreamedError | InvalidInput, library: openai.AsyncOpenAI
    ) -> AgentError:
        server = self.endpoint.description
        if isinstance(error, openai.APIConnectionError):
            return AgentError(f"{server} cannot be reached: {describe_failure(error)}. Check --base-url.")
        if isinstance(error, InvalidInput):
            return AgentError(f"{server} sent a reply that {error}.")
        status = error.status_code if isinstance(error, openai.APIStatusError) else 0
        return explained(self.endpoint, "" if library.api_key == _NO_KEY else library.api_key, status, error.body)


def _wants_other_api(tried: type[Reply], error: openai.APIStatusError) -> bool:
    if tried is ResponsesReply:
        return error.status_code in (404, 405, 501)
    return error.status_code in (400, 404) and bool(_POINTS_TO_RESPONSES.search(server_words(error.body)))


async def _mark_empty_quota(response: httpx2.Response) -> None:
    """The library decides on a retry by the status and this header, and never by the body."""
    if response.status_code == 429 and is_quota_empty((await response.aread()).decode(errors="replace")):
        response.headers["x-should-retry"] = "false"


async def _read(stream: openai.AsyncStream[object], reply: Reply, chat: Chat) -> None:
    while (event := await _next_event(stream)) is not None:
        reasoning, text = reply.add(event)
        if reasoning:
            await chat.think(reasoning)
        if text:
            await chat.say(text)
    if not reply.finish_reason:
        raise InvalidInput("ends early, or is not a stream of a model's answer")


async def _next_event(stream: openai.AsyncStream[object]) -> object:
    try:
        return await anext(stream, None)
    except ValueError as error:
        raise InvalidInput("is not JSON") from error
