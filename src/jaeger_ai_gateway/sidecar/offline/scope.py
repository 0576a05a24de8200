"""Tool calls kept to what lies in or below a service: a trace that touches it also holds its neighbours' faults."""

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import prose
from jaeger_ai_gateway.sidecar.offline.question import Question


async def find_statistics(inquiry: Inquiry, question: Question, **filters: object) -> JsonObject:
    asked = {"service_name": question.service, "start_time_min": question.since}
    return await inquiry.call("get_span_statistics", **asked | filters)


async def diagnose(inquiry: Inquiry, trace_id: str, service: str) -> JsonObject:
    diagnosis = await inquiry.call("diagnose_trace", trace_id=trace_id)
    findings = diagnosis["findings"]
    if not service or service == diagnosis["root"]["service"] or all(each["service"] == service for each in findings):
        return diagnosis
    below = await _spans_below(inquiry, trace_id, service)
    kept = [each for each in findings if each["service"] == service or each["span_id"] in below]
    return {**diagnosis, "findings": kept}


async def find_causes(inquiry: Inquiry, question: Question) -> JsonObject:
    service = question.service
    causes = await inquiry.call("find_root_cause", service_name=service, start_time=question.since)
    if silence := causes.get("silence", ""):
        inquiry.alarm = f"**Traces have stopped coming.** {prose(silence)} What follows is about the traces that came."
    kept = [each for each in causes["suspects"] if not service or await _is_below(inquiry, each, service)]
    elsewhere = len(causes["suspects"]) > len(kept)
    hint = 'Other services on the same requests did change; ask "what changed?".' if elsewhere else causes.get("hint")
    return {"suspects": kept, "hint": (hint or "").removeprefix(silence).strip()}


async def _is_below(inquiry: Inquiry, suspect: JsonObject, service: str) -> bool:
    if suspect["service"] == service:
        return True
    # A call that has stopped shows only in the baseline.
    trace_id = suspect.get("baseline_trace_id") if suspect["kind"] == "missing_calls" else None
    trace_id = trace_id or next(iter(suspect["example_trace_ids"]), None)
    return not trace_id or suspect["service"] in (await _spans_below(inquiry, trace_id, service)).values()


async def _spans_below(inquiry: Inquiry, trace_id: str, service: str) -> dict[str, str]:
    """The service of each, by span id. A topology that was cut still holds the errors and the critical path."""
    spans = (await inquiry.call("get_trace_topology", trace_id=trace_id))["spans"]
    placed = [(span["path"].split("/"), span["service"]) for span in spans]
    own = {path[-1] for path, name in placed if name == service}
    return {path[-1]: name for path, name in placed if not own.isdisjoint(path)}
