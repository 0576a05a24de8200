"""The playbook for "what changed?"."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, numbered, prose
from jaeger_ai_gateway.sidecar.offline.phrases import hint, operation
from jaeger_ai_gateway.sidecar.offline.question import Question
from jaeger_ai_gateway.sidecar.offline.scope import find_causes

SUSPECTS_SHOWN = 3


async def explain_changes(inquiry: Inquiry, question: Question) -> list[str]:
    causes = await find_causes(inquiry, question)
    if not causes["suspects"]:
        subject = f" in or below {code(question.service)}" if question.service else ""
        return [f"**I see no change{subject}.** {hint(causes)}"]
    return [*await explain_suspects(inquiry, "The first suspect is", causes["suspects"]), hint(causes)]


async def explain_suspects(inquiry: Inquiry, verdict: str, suspects: Sequence[JsonObject]) -> list[str]:
    first = suspects[0]
    for trace_id in first["example_trace_ids"][:1]:
        named = {"service_name": first["service"], "span_name": first["span_name"]}
        spans = (await inquiry.call("find_spans", trace_id=trace_id, **named))["spans"] if inquiry.can_highlight else []
        await inquiry.show(trace_id, [span["span_id"] for span in spans])
    items = (suspect_item(inquiry, each) for each in suspects[:SUSPECTS_SHOWN])
    return [f"**{verdict} {operation(first)}.**", numbered(items)]


def suspect_item(inquiry: Inquiry, suspect: JsonObject) -> str:
    example = "".join(f" See {inquiry.cite(trace_id)}." for trace_id in suspect["example_trace_ids"][:1])
    return f"{operation(suspect)}. {prose(suspect['reason'])}{example}"
