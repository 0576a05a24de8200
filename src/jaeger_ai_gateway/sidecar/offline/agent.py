"""Picks the playbook. Each returns paragraphs of Markdown, of which empty ones are left out."""

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.chat import Chat
from jaeger_ai_gateway.sidecar.offline import changes, failures, one_trace, overview, slowness
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry, ToolFailed
from jaeger_ai_gateway.sidecar.offline.question import read_question
from jaeger_ai_gateway.sidecar.sessions import LocalAgent
from jaeger_ai_gateway.sidecar.toolbox import Toolbox

_PLAYBOOKS = {
    "slowness": slowness.explain_slowness,
    "errors": failures.explain_errors,
    "changes": changes.explain_changes,
    "health": overview.explain_health,
    "dependencies": overview.list_dependencies,
}
_MAX_SERVICES = 2000
_ABILITIES = """\
I am a rule-based agent with no model, and I match words. I can answer:

- Why is SERVICE slow?
- What is failing? Are there errors in SERVICE in the last 15 minutes?
- What changed?
- What is wrong with TRACE_ID? Two ids are compared.
- What about the selected span?
- Which services are there? What does SERVICE depend on?"""
_SIGNATURE = '*Rule-based answer, with no model. Say "help" for what I can answer.*'


async def _answer(texts: list[str], toolbox: Toolbox, chat: Chat) -> JsonObject:
    inquiry = Inquiry(toolbox)
    try:
        paragraphs = await _investigate(inquiry, texts)
    except ToolFailed as failure:
        paragraphs = [str(failure)]
    if _ABILITIES not in paragraphs:
        paragraphs.append(_SIGNATURE)
    await chat.say("\n\n".join(filter(None, map(str.strip, [inquiry.alarm, *paragraphs]))))
    return {"stopReason": "end_turn"}


async def _investigate(inquiry: Inquiry, texts: list[str]) -> list[str]:
    if not inquiry.has("get_services"):
        return ["Without Jaeger's tools I have nothing to go on."]
    services = (await inquiry.call("get_services", limit=_MAX_SERVICES))["services"]
    question = read_question(texts, services)
    match question.trace_ids:
        case (trace_id,):
            return await one_trace.explain_trace(inquiry, trace_id)
        case (trace_id, baseline_id, *_):
            return await one_trace.compare(inquiry, trace_id, baseline_id)
    if question.is_about_selection:
        return await one_trace.explain_selection(inquiry, question.page_trace_id)
    if question.topic == "services":
        return [overview.list_services(services)]
    if question.topic or question.service:
        return await _PLAYBOOKS[question.topic or "health"](inquiry, question)
    return [_ABILITIES, overview.list_services(services)]


OFFLINE_AGENT = LocalAgent("offline", _answer)
