"""What a question asks for, as far as its words and the conversation tell. No I/O."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

import attrs

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import parse_json

Topic = Literal["changes", "errors", "slowness", "dependencies", "services", "health"]

_MAX_LENGTH = 20_000  # Of the text that is searched.
_TOPICS: dict[Topic, str] = {
    "changes": r"chang|regress|deploy|releas|root cause|what happened|different|incident",
    "errors": r"error|fail|broke|exception|5\d\d\b(?! ?ms)|5xx|crash|(is|are) down\b|timeout|timing out",
    "slowness": r"slow|latenc|long\b|performance|p9\d|bottleneck|sluggish|n\+1|faster",
    "dependencies": r"depend|who calls|what calls|talks? to|upstream|downstream",
    "services": r"(which|what|list|all|many)( the)? services|services$",
    "health": r"wrong|health|problem|issue|going on|overview|summar|ok\b|okay",
}
_TRACE_ID = re.compile(
    r"(?:/trace/|[?&]trace=|\btrace(?:[ _]?id)?\W{1,4})(?=[a-f]*\d)([0-9a-f]{4,32})\b"
    r"|(?<!span )\b(?:0x)?([0-9a-f]{31,32}|[0-9a-f]{15,16})\b"
)
_CITED_TRACE = re.compile(r"\btrace \[?`([\w.:-]+)`")  # As this agent's answers write one.
_SELECTION = re.compile(r"\b((this|these|current|open) (spans?|trace)|selected|selection|highlighted)\b")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_NTH = re.compile(
    rf"\b({'|'.join(_ORDINALS)}|last)( (one|trace|example|suspect)\b|\W*$)"
    r"|(?:#|\bnumber )([1-9])\b|\b(that) (one|trace)\b"
)
_REFERS_BACK = re.compile(r"\b(it|its|that service|this service)\b")
_GOES_ON = re.compile(r"(and|what about|how about)\b")
_WANTS_MORE = re.compile(r"\b(more|details?|show|open|example|explain)\b|^why\W*$")
_PERIOD = re.compile(r"\b(?:last|past) (?:(\d{1,4}) ?)?(m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)\b")


@attrs.frozen(kw_only=True)
class Question:
    topic: Topic | None = None
    service: str = ""
    trace_ids: tuple[str, ...] = ()
    is_about_selection: bool = False
    page_trace_id: str = ""  # The trace that the client says is open.
    since: str = ""  # Such as -15m.


def read_question(texts: Sequence[str], services: Sequence[str]) -> Question:
    """The last text is the question. A follow-up takes what it leaves out from the conversation."""
    words = _plain(texts[-1])
    asked = _by_itself(words, services)
    said = list(_conversation(texts[:-1]))
    in_context = [each for text in texts[:-1] if text.startswith("Context") for each in _trace_ids(_plain(text))]
    asked = attrs.evolve(asked, page_trace_id=next(iter(in_context), ""))
    if asked.trace_ids:
        return asked
    cited = [ids for role, text in reversed(said) if role == "assistant" and (ids := _CITED_TRACE.findall(text))]
    shown = tuple(cited[0]) if cited else ()
    if nth := _NTH.search(words):
        position = int(nth[4]) - 1 if nth[4] else 0 if nth[5] else -1 if nth[1] == "last" else _ORDINALS.index(nth[1])
        if chosen := next((ids[position] for ids in cited if position < len(ids)), None):
            return Question(trace_ids=(chosen,))
    if asked.is_about_selection:
        return attrs.evolve(asked, page_trace_id=asked.page_trace_id or next(iter(shown), ""))
    if shown and not (asked.topic or asked.service) and _WANTS_MORE.search(words):
        return Question(trace_ids=shown[:1])

    earlier = [_by_itself(text, services) for role, text in reversed(said) if role == "user"]
    goes_on = bool(_GOES_ON.match(words))
    if not asked.topic and (goes_on or asked.since):
        asked = attrs.evolve(asked, topic=next((each.topic for each in earlier if each.topic), None))
    if not asked.service and (goes_on or _REFERS_BACK.search(words)):
        subject = next((each for each in earlier if each.service or each.trace_ids), Question())
        asked = attrs.evolve(asked, service=subject.service, trace_ids=subject.trace_ids)
    return asked


def _by_itself(words: str, services: Sequence[str]) -> Question:
    service, rest = _named_service(words, services)
    period = _PERIOD.search(words)
    return Question(
        topic=next((topic for topic, pattern in _TOPICS.items() if re.search(rf"\b({pattern})", rest)), None),
        service=service,
        trace_ids=_trace_ids(words),
        is_about_selection=bool(_SELECTION.search(words)),
        since=f"-{period[1] or 1}{period[2][0]}" if period else "",
    )


def _named_service(words: str, services: Sequence[str]) -> tuple[str, str]:
    """Also returns the other words, since a name such as error-reporter is no topic. `cart` finds `cartservice`."""
    present = [
        (len(spelling), spelling == name.lower(), name, match)
        for name in services
        for spelling in {name.lower(), re.sub(r"[-_. ]?(service|svc)$", "", name.lower())}
        if spelling and spelling in words and (match := re.search(rf"(?<![\w-]){re.escape(spelling)}(?![\w-])", words))
    ]
    if not present:
        return "", words
    *_, name, match = max(present, key=lambda each: each[:3])
    return name, f"{words[: match.start()]} {words[match.end() :]}"


def _trace_ids(words: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(match[1] or match[2] for match in _TRACE_ID.finditer(words)))


def _conversation(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The gateway sends it as one JSON object a line."""
    for line in (line for text in texts for line in text.split("\n") if line.startswith("{")):
        with suppress(InvalidInput):
            match parse_json(line):
                case {"role": "user" | "assistant" as role, "text": str(text)}:
                    yield role, _plain(text)


def _plain(text: str) -> str:
    return " ".join(text[:_MAX_LENGTH].lower().split())
