"""The loop: ask the model, run the tools that it calls, and ask again."""

from collections.abc import Sequence

import attrs
import trio

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, json_size
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.sidecar.chat import Chat
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.instructions import instructions
from jaeger_ai_gateway.sidecar.model.client import ContextOverflow, ModelClient
from jaeger_ai_gateway.sidecar.model.reply import Call, Reply
from jaeger_ai_gateway.sidecar.model.schemas import declarations
from jaeger_ai_gateway.sidecar.model.transcript import BYTES_PER_TOKEN, Transcript
from jaeger_ai_gateway.sidecar.toolbox import Toolbox

DEFAULT_MAX_STEPS = 30
DEFAULT_CONTEXT_WINDOW = 128_000

_SHARE_FOR_PROMPT = 0.8  # The rest of the window is for the reply.
_CALLS_AT_ONCE = 16
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_LAST_STEP = "\n\nYou can call no more tools. Answer with what you have found, and say what is still open."


@attrs.frozen
class ModelAgent:
    _client: ModelClient
    _max_steps: int = DEFAULT_MAX_STEPS
    _context_window: int = DEFAULT_CONTEXT_WINDOW

    async def answer(self, texts: list[str], toolbox: Toolbox, chat: Chat) -> JsonObject:
        transcript = Transcript(f"{instructions()}\n\n{toolbox.instructions}".strip(), texts)
        tools = declarations(toolbox.tools, self._client.endpoint.provider)
        options: JsonObject = {"tools": tools} if tools else {}
        input_tokens = output_tokens = 0
        for step in range(1, self._max_steps + 1):
            if is_last := step == self._max_steps:
                transcript.messages[0]["content"] += _LAST_STEP
                options |= {"tool_choice": "none"} if tools else {}
            reply = await self._ask(transcript, options, chat)
            read, written = reply.usage.prompt_tokens or 0, reply.usage.completion_tokens or 0
            input_tokens, output_tokens = input_tokens + read, output_tokens + written
            await chat.update("usage_update", {"used": read + written, "size": self._context_window})
            # Calls decide, not the finish reason: Gemini says `stop` after them.
            if is_last or reply.finish_reason in _STOP_REASONS or not reply.calls:
                break
            transcript.add_step(reply.as_sent_back(), await _run_calls(reply.calls, toolbox))

        stop_reason = _STOP_REASONS.get(reply.finish_reason, "max_turn_requests" if is_last else "end_turn")
        if stop_reason == "end_turn" and not reply.text.strip():
            raise AgentError("The model ended its turn without an answer. Ask again, or try a larger model.")
        usage = {"inputTokens": input_tokens, "outputTokens": output_tokens}
        return {"stopReason": stop_reason, "usage": {**usage, "totalTokens": input_tokens + output_tokens}}

    async def _ask(self, transcript: Transcript, options: JsonObject, chat: Chat) -> Reply:
        transcript.shrink_to(int(self._context_window * _SHARE_FOR_PROMPT * BYTES_PER_TOKEN) - json_size(options))
        while True:
            try:
                return await self._client.complete({"messages": transcript.messages, **options}, chat)
            except ContextOverflow:
                # Tokens are only estimated, and the real window may be smaller than the one given.
                if not transcript.shrink_to(transcript.size * 2 // 3):
                    raise


async def _run_calls(calls: Sequence[Call], toolbox: Toolbox) -> list[str]:
    texts = [""] * len(calls)
    slots = trio.Semaphore(_CALLS_AT_ONCE)

    async def run(position: int, name: str, arguments: JsonObject) -> None:
        async with slots:
            result = await toolbox.call(name, arguments)
        texts[position] = f"Error: {result.text}" if result.is_error else result.text

    # Refusals are reported first, or the gateway could take one for its copy of a call that did reach it.
    runnable = []
    for position, call in enumerate(calls):
        try:
            runnable.append((position, call.name, call.arguments()))
        except InvalidInput as error:
            reason = f"The arguments are {error}. Call again with a JSON object. You sent: {clipped(call.text, 500)}"
            texts[position] = f"Error: {(await toolbox.refuse(call.name, reason)).text}"
    async with trio.open_nursery() as nursery:
        for each in runnable:
            nursery.start_soon(run, *each)
    return texts
