"""Puts a model server's failures into words, and tells which are worth another try. No I/O."""

import re

from jaeger_ai_gateway.parsing.json import to_json
from jaeger_ai_gateway.parsing.text import MASK, clipped
from jaeger_ai_gateway.sidecar.errors import AgentError
from jaeger_ai_gateway.sidecar.model.providers import Endpoint

# Only OpenAI has a code for this.
_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long|input token count", re.IGNORECASE)
# OpenAI's codes, and Gemini's limits by the day or of zero. "Exceeded your current quota" is also said of a minute.
_EMPTY_QUOTA = re.compile(r"insufficient_quota|billing_(?:hard_limit|not_active)|PerDay|limit: 0\b")
_MAX_WORDS_LENGTH = 400
_TELLING_PART_OF_KEY = 8  # Characters.


class ContextOverflow(AgentError):
    pass


class NoSuchModel(AgentError):
    pass


def is_quota_empty(body: str) -> bool:
    """It comes as a 429, as a rate limit does, but does not pass by waiting."""
    return bool(_EMPTY_QUOTA.search(body))


def server_words(body: object) -> str:
    match body:
        case {"message": str(text)} | {"error": str(text)} | {"detail": str(text)} | str(text):
            return text
        case [{"error": error}, *_]:  # Gemini sends a list.
            return server_words(error)
    return ""


def explained(endpoint: Endpoint, key: str, status: int, body: object) -> AgentError:
    """`status` is 0 for a failure inside a stream."""
    server = endpoint.description
    said = _without_key(clipped(server_words(body), _MAX_WORDS_LENGTH), key) or "it gave no reason"
    where = f" (HTTP {status})" if status else ""
    # Gemini answers 400 to a wrong key.
    if status == 401 or (status == 400 and "api key" in said.lower()):
        problem = "refused the API key" if key else "needs an API key"
        return AgentError(f"{server} {problem}{where}. {endpoint.key_advice}")
    if status == 403:
        advice = "" if key else f" No API key was sent. {endpoint.key_advice}"
        return AgentError(f"{server} denied access to {endpoint.model}{where}.{advice} It said: {said}")
    if status == 402 or is_quota_empty(to_json(body)):
        return AgentError(f"{server} has no quota left for this account{where}. It said: {said}")
    if status == 404:
        advice = "Check --model, and --base-url, which mostly ends in /v1."
        return NoSuchModel(f"{server} has no model {endpoint.model}. {advice} It said: {said}")
    if status != 429 and (status == 413 or _OVERFLOW.search(said)):
        return ContextOverflow(f"The question and the tools do not fit in the model's context window: {said}")
    problem = "is limiting requests" if status == 429 else "refused the request" if 0 < status < 500 else "failed"
    return AgentError(f"{server} {problem}{where}: {said}")


def _without_key(text: str, key: str) -> str:
    """Some servers quote the key, whole or in part, or with stars for its middle."""
    if len(key) < (size := _TELLING_PART_OF_KEY):
        return text  # A stand-in such as "ollama", which is also a word.
    parts = {key[start : start + size] for start in range(len(key) - size + 1)} | {f"*{key[-4:]}", f"...{key[-4:]}"}
    return re.sub(r"\S+", lambda word: MASK if any(part in word[0] for part in parts) else word[0], text)
