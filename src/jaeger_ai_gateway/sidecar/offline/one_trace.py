"""Playbooks for a trace, two traces, and what the user has selected."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, prose, table
from jaeger_ai_gateway.sidecar.offline.phrases import finding_list, kind, operation

_SPANS_SHOWN = 5
_ATTRIBUTES_SHOWN = 12
_CHANGES_SHOWN = 8


async def explain_trace(inquiry: Inquiry, trace_id: str) -> list[str]:
    diagnosis = await inquiry.call("diagnose_trace", trace_id=trace_id)
    findings = diagnosis["findings"]
    await inquiry.show(diagnosis["trace_id"], [each["span_id"] for each in findings])
    return [
        f"In {inquiry.cite(diagnosis['trace_id'])}, {operation(diagnosis['root'])} took "
        f"{format_duration(diagnosis['duration_us'])}. Spans: {diagnosis['span_count']}, "
        f"failed: {diagnosis['error_count'] or 'none'}.",
        finding_list(findings) or "Nothing in it stands out as a fault.",
        _most_time(diagnosis),
        *(f"Note: {prose(note)}" for note in diagnosis.get("notes", ())),
    ]


def _most_time(diagnosis: JsonObject) -> str:
    spent = [f"{operation(row)} ({format_duration(row['self_time_us'])})" for row in diagnosis["most_time"]]
    return f"Most of its time went to {', '.join(spent)}." if spent else ""


async def compare(inquiry: Inquiry, trace_id: str, baseline_id: str) -> list[str]:
    result = await inquiry.call("compare_traces", trace_id=trace_id, baseline_trace_id=baseline_id)
    changes, baseline = result["changes"][:_CHANGES_SHOWN], result["baseline"]
    await inquiry.show(result["trace_id"], [each["span_id"] for each in changes if "span_id" in each])
    rows = [
        (
            kind(each["kind"]),
            operation(each),
            f"{each['baseline_count']} to {each['count']}",
            f"{format_duration(each['baseline_self_time_us'])} to {format_duration(each['self_time_us'])}",
        )
        for each in changes
    ]
    return [
        f"The {inquiry.cite(result['trace_id'])} took {format_duration(result['duration_us'])}; its baseline, "
        f"{inquiry.cite(baseline['trace_id'])}, took {format_duration(baseline['duration_us'])}.",
        table(("Change", "Operation", "Calls", "Own time"), rows),
        prose(result.get("hint", "")) if len(changes) == len(result["changes"]) else "Smaller changes are left out.",
    ]


async def explain_selection(inquiry: Inquiry, page_trace_id: str) -> list[str]:
    selection = await inquiry.call("get_selection") if inquiry.has("get_selection") else {}
    trace_id, span_ids = selection.get("trace_id") or page_trace_id, selection.get("span_ids")
    if not trace_id:
        return ["No trace is open. Open one, or give me its id."]
    if isinstance(span_ids, list) and span_ids:
        return await _explain_spans(inquiry, trace_id, span_ids)
    return await explain_trace(inquiry, trace_id)


async def _explain_spans(inquiry: Inquiry, trace_id: str, span_ids: Sequence[str]) -> list[str]:
    details = await inquiry.call("get_span_details", trace_id=trace_id, span_ids=span_ids[:_SPANS_SHOWN])
    diagnosis = await inquiry.call("diagnose_trace", trace_id=trace_id)
    paragraphs = [f"You have selected, in {inquiry.cite(details['trace_id'])}:", prose(details.get("error", ""))]
    for span in details["spans"]:
        usual = await inquiry.call("get_span_statistics", service_name=span["service"], span_name=span["span_name"])
        paragraphs += _span_paragraphs(span, diagnosis, usual["groups"])
    if len(span_ids) > _SPANS_SHOWN:
        paragraphs.append(f"Those are the first {_SPANS_SHOWN} of {len(span_ids)} selected spans.")
    if findings := diagnosis["findings"]:
        paragraphs += "In the trace as a whole:", finding_list(findings)
    return paragraphs


def _span_paragraphs(span: JsonObject, diagnosis: JsonObject, usual: Sequence[JsonObject]) -> list[str]:
    share = min(1, span["duration_us"] / max(1, diagnosis["duration_us"]))
    text = (
        f"**{operation(span)}** (span {code(span['span_id'])}) took {format_duration(span['duration_us'])}, "
        f"{share:.0%} of the trace."
    )
    for group in usual[:1]:
        p50, p95 = format_duration(group["p50_us"]), format_duration(group["p95_us"])
        text += f" Over {group['count']} such spans, p50 is {p50} and p95 is {p95}."
    if span["status"]["code"] == "Error":
        text += f" It failed: {code(span['status'].get('message') or 'no message')}."
    attributes = [*span.get("attributes", {}).items(), *span.get("resource_attributes", {}).items()]
    rows = [(code(key), code(value)) for key, value in attributes[:_ATTRIBUTES_SHOWN]]
    return [text, table(("Attribute", "Value"), rows)]
