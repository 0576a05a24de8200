"""Mock models on loopback, which speak the OpenAI, Anthropic and Gemini APIs.

A script is a list with one entry for each step of a turn: a text, a list of `call`s, or an async function of the
request that returns one of those or a whole response. The step is told from the request's own history, since real
agents make other requests on the side.
"""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.support.servers import answering, serving

SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}
_GEMINI_KEYWORDS = {"type", "description", "enum", "items", "properties", "required", "anyOf", "nullable", "pattern"}
_GEMINI_KEYWORDS |= {"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"}


def call(name, arguments=None):
    """`arguments` as text is sent as it is."""
    return name, {} if arguments is None else arguments


def events(documents, *, named=False):
    lines = [(f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}\n\n" for each in documents]
    return StreamingResponse(iter(lines), media_type="text/event-stream")


def chunk(finish_reason=None, **delta):
    return {"model": "mock-1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def api_error(status, message, **fields):
    return JSONResponse({"error": {"message": message, **fields}}, status, {"retry-after-ms": "1"})


@dataclass
class MockModel:
    script: list
    url: str = ""
    requests: list = field(default_factory=list)  # The bodies of the turn's steps.
    headers: list = field(default_factory=list)
    paths: list = field(default_factory=list)  # Of every request.

    async def step(self, request, body, number):
        self.requests.append(body)
        self.headers.append(request.headers)
        entry = self.script[min(number, len(self.script) - 1)]
        return await entry(body) if callable(entry) else entry


@asynccontextmanager
async def _mock(script, respond):
    model = MockModel(script)
    async with serving(answering(lambda request: respond(model, request))) as model.url:
        yield model


def chat_model(script, *, like_gemini=False, max_request_size=None, offers=None, has_responses=True, ollama=None):
    """The chat completions and Responses APIs. They refuse what the real ones do.

    `like_gemini` adds that provider's quirks, and `offers` a list of models. `ollama` is a dict that gets Ollama's own
    routes and holds its `context_length`.
    """

    async def respond(model, request):
        path = request.url.path
        model.paths.append(path)
        if path == "/v1/models" and offers is not None:
            return _listed(request, offers)
        if path.startswith("/api/") and ollama is not None:
            return await _ollama(request, ollama)
        is_chat = path == "/v1/chat/completions"
        if not is_chat and not (path == "/v1/responses" and has_responses):
            return api_error(404, "no such route")
        body = await request.json()
        if offers is not None and body["model"] not in offers:
            return api_error(404, f"The model `{body['model']}` does not exist.")
        if is_chat and has_responses and body.get("tools") and re.search(r"gpt-(5\.6|6)", body["model"]):
            return api_error(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses.")
        try:
            number = _check_chat(body, like_gemini) if is_chat else _check_responses(body)
        except (AssertionError, KeyError, ValueError) as error:
            return api_error(400, f"invalid request: {error!r}")
        if max_request_size and len(await request.body()) > max_request_size:
            return api_error(400, "This model's maximum context length is exceeded.")
        answer = await model.step(request, body, number)
        if isinstance(answer, Response):
            return answer
        if not is_chat:
            return events(_response_events(answer, number), named=True)
        usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        is_counted = body.get("stream_options", {}).get("include_usage")
        return events([*_chunks(answer, number, like_gemini), *([usage] if is_counted else [])])

    return _mock(script, respond)


def _listed(request, offers):
    if offers[0].startswith("claude-") and not {"x-api-key", "anthropic-version"} <= set(request.headers):
        return api_error(401, "x-api-key header is required")
    return JSONResponse({"data": [{"id": f"models/{name}" if "gemini" in name else name} for name in offers]})


async def _ollama(request, state):
    """It reports a window only for a model that is loaded."""
    if request.url.path == "/api/generate":
        state["name"] = f"{(await request.json())['model']}:latest"
        return JSONResponse({"done": True, "done_reason": "load"})
    return JSONResponse({"models": [state] if "name" in state else []})


def response_end(status="completed", **fields):
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"type": f"response.{status}", "response": {"model": "mock-1", "status": status, "usage": usage, **fields}}


def _response_events(answer, number):
    items = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "c2VhbGVk"}]
    deltas = [{"type": "response.reasoning_summary_text.delta", "delta": "Hm."}]
    if isinstance(answer, str):
        items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]})
        deltas += [{"type": "response.output_text.delta", "delta": word} for word in re.findall(r"\S+\s*", answer)]
    else:
        for n, (name, given) in enumerate(answer):
            ids = {"id": f"fc_{number}_{n}", "call_id": f"c{number}_{n}"}
            text = given if isinstance(given, str) else json.dumps(given)
            items.append({"type": "function_call", **ids, "name": name, "arguments": text})
            deltas.append({"type": "response.function_call_arguments.delta", "delta": text})
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return [{"type": "response.created", "response": {"status": "in_progress"}}, *deltas, *done, response_end()]


def _check_responses(body):
    """Returns the number of steps so far."""
    assert not {"messages", "stream_options"} & body.keys(), "a field of the other API"
    unanswered, before = set(), None
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "reasoning":
            assert body.get("store", True) or item["encrypted_content"], "an item that is not stored"
        elif kind == "function_call":
            assert before in ("reasoning", "message", "function_call"), "a call without its reasoning"
            assert isinstance(json.loads(item["arguments"]), dict), "arguments are not an object"
            unanswered.add(item["call_id"])
        elif kind == "function_call_output":
            unanswered.remove(item["call_id"])
        else:
            assert item["role"] in ("user", "assistant") and "tool_calls" not in item, "a message of the other API"
        before = item.get("type")
    assert not unanswered, "a call has no result"
    functions = body.get("tools", [])
    assert all(each["strict"] is False for each in functions), "a strict schema must require every property"
    _check_functions(body, functions, like_gemini=False)
    return sum(item.get("type") == "reasoning" for item in body["input"])


def _check_chat(body, like_gemini):
    """Returns the number of steps so far."""
    _check_messages(body["messages"], like_gemini)
    _check_functions(body, [tool["function"] for tool in body.get("tools", ())], like_gemini)
    return sum(message["role"] == "assistant" for message in body["messages"])


def _chunks(answer, number, like_gemini):
    if isinstance(answer, str):
        return [*(chunk(content=word) for word in re.findall(r"\S+\s*", answer)), chunk("stop")]
    calls = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in answer]
    if like_gemini:
        whole = [{"id": "", "function": {"name": name, "arguments": text}} for name, text in calls]
        whole[0]["extra_content"] = SIGNATURE
        return [*(chunk(tool_calls=[each]) for each in whole), chunk("stop")]
    heads = [{"index": n, "id": f"c{number}_{n}", "function": {"name": name}} for n, (name, _) in enumerate(calls)]
    halves = [
        {"index": n, "function": {"arguments": text[part]}}
        for part in (slice(3), slice(3, None))
        for n, (_, text) in enumerate(calls)
    ]
    return [*(chunk(tool_calls=[each]) for each in heads + halves), chunk("tool_calls")]


def _check_messages(messages, like_gemini):
    roles = [message["role"] for message in messages]
    assert roles[:2] == ["system", "user"] and "system" not in roles[1:], "one system message, then the user"
    assert roles[-1] in ("user", "tool"), "the last message is the model's"
    unanswered, used = set(), set()
    for message in messages:
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
        else:
            assert not unanswered, "a call has no result"
        if message["role"] != "assistant":
            assert isinstance(message["content"], str) and message["content"], "no content"
            continue
        assert message.get("tool_calls") != [], "an empty list of calls"
        for each in message.get("tool_calls", ()):
            assert each["id"] and each["id"] not in used and each["type"] == "function", "a bad call id"
            assert isinstance(json.loads(each["function"]["arguments"]), dict), "arguments are not an object"
            unanswered.add(each["id"])
            used.add(each["id"])
        if like_gemini:
            assert message["tool_calls"][0].get("extra_content") == SIGNATURE, "missing a thought_signature"
    assert not unanswered, "a call has no result"


def _check_functions(body, functions, like_gemini):
    assert body.get("tools") != [] and ("tools" in body or "tool_choice" not in body), "no tools"
    assert len({function["name"] for function in functions}) == len(functions), "a name is used twice"
    for function in functions:
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", function["name"]), "a bad tool name"
        if "parameters" in function:
            assert function["parameters"]["type"] == "object" and "properties" in function["parameters"]
            if like_gemini:
                check_gemini_schema(function["parameters"])


def check_gemini_schema(schema):
    assert schema.keys() <= _GEMINI_KEYWORDS, f"unknown names {schema.keys() - _GEMINI_KEYWORDS}"
    assert "anyOf" in schema or isinstance(schema["type"], str), "type is not repeating"
    assert schema.get("properties") != {}, "properties should be non-empty"
    assert set(schema.get("required", ())) <= set(schema.get("properties", ())), "a property is not defined"
    assert all(isinstance(value, str) for value in schema.get("enum", ())), "enum is for strings"
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in parts + ([schema["items"]] if schema.get("type") == "array" else []):
        check_gemini_schema(part)


def anthropic_model(script):
    """The Messages API, as Claude Code uses it."""

    async def respond(model, request):
        if request.url.path != "/v1/messages":
            return JSONResponse({"input_tokens": 1})
        body = await request.json()
        number = sum(message["role"] == "assistant" for message in body["messages"])
        answer = await model.step(request, body, number) if body.get("tools") else "Aside."
        if isinstance(answer, str):
            blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": answer})]
        else:
            blocks = [
                (
                    {"type": "tool_use", "id": f"toolu_{number}_{n}", "name": name, "input": {}},
                    {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
                )
                for n, (name, arguments) in enumerate(answer)
            ]
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
        stream = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
        for index, (block, delta) in enumerate(blocks):
            stream += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        ending = {"stop_reason": "end_turn" if isinstance(answer, str) else "tool_use"}
        stream += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
        return events(stream, named=True)

    return _mock(script, respond)


def gemini_model(script):
    """Gemini's own API, as Gemini CLI uses it."""

    async def respond(model, request):
        body = await request.json()
        is_step = request.url.path.endswith(":streamGenerateContent")
        number = sum(content["role"] == "model" for content in body["contents"])
        answer = await model.step(request, body, number) if is_step else "{}"
        if isinstance(answer, str):
            parts = [{"text": answer}]
        else:
            parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer]
        reply = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
        }
        return events([reply]) if is_step else JSONResponse(reply)

    return _mock(script, respond)
