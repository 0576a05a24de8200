"""Playbooks for a service, or for all of them. Each returns paragraphs."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, numbered, prose, table
from jaeger_ai_gateway.sidecar.offline.one_trace import most_time
from jaeger_ai_gateway.sidecar.offline.phrases import basis, finding_list, hint, operation, statistics_table
from jaeger_ai_gateway.sidecar.offline.question import Question

_SUSPECTS_SHOWN = 3
_FAILED_TRACES_OPENED = 5
_ROWS_SHOWN = 40
_FAILURE_KINDS = ("error_origin", "timeout")


async def explain_slowness(inquiry: Inquiry, question: Question) -> list[str]:
    statistics = await _statistics(inquiry, question)
    if not (groups := statistics["groups"]):
        return [f"I found no spans. {hint(statistics)}"]
    # Across all services the longest span is only some root, so there the most own time tells more.
    slowest = max(groups, key=lambda group: group["p95_us"]) if question.service else groups[0]
    diagnosis, findings = await _diagnose(inquiry, slowest["example_trace_ids"][0], question.service)
    delays = [each for each in findings if each["kind"] != "error_origin"]
    causes = await _root_cause(inquiry, question)
    await inquiry.show(diagnosis["trace_id"], [each["span_id"] for each in delays])
    timing = f"{operation(slowest)} takes {format_duration(slowest['p50_us'])} at the median and "
    timing += f"{format_duration(slowest['p95_us'])} at p95."
    where = f"Its slowest run is in {inquiry.cite(diagnosis['trace_id'])}"
    if delays:
        opening = [f"**The time goes to {operation(delays[0])}.** {timing} {where}:", finding_list(delays)]
    else:
        opening = [f"**I see no clear delay.** {timing} {where}, and nothing in that run stands out."]
        opening += [] if question.service else [most_time(diagnosis)]
    return [*opening, *_changes(inquiry, causes), statistics_table(groups), basis(statistics)]


async def explain_errors(inquiry: Inquiry, question: Question) -> list[str]:
    filters = {"service_name": question.service, "start_time_min": question.since}
    failed = await _statistics(inquiry, question, attributes={"error": "true"})
    # A service can be fine by its own spans while a call below it fails.
    newest = await inquiry.call("search_traces", **filters, with_errors=True, search_depth=_FAILED_TRACES_OPENED)
    commonest = sorted(failed["groups"], key=lambda group: -group["count"])
    candidates = [group["example_trace_ids"][0] for group in commonest] + [row["trace_id"] for row in newest["traces"]]
    opened = list(dict.fromkeys(candidates))[:_FAILED_TRACES_OPENED]
    origins: dict[tuple[str, str], list[tuple[str, JsonObject]]] = {}
    for trace_id in opened:
        for each in (await _diagnose(inquiry, trace_id, question.service))[1]:
            if each["kind"] in _FAILURE_KINDS:
                origins.setdefault((each["service"], each["span_name"]), []).append((trace_id, each))
    if not origins:
        subject = f"in or below {code(question.service)}" if question.service else "in any service"
        return [f"**I found no errors** {subject} from {prose(newest['window'])}.", prose(newest.get("error", ""))]

    ranked, items, groups = sorted(origins.values(), key=len, reverse=True)[:_SUSPECTS_SHOWN], [], []
    for (trace_id, origin), *others in ranked:
        named = {"service_name": origin["service"], "span_name": origin["span_name"]}
        groups += (await _statistics(inquiry, question, **named))["groups"]
        items.append(
            f"{operation(origin)}, in {len(others) + 1} of the {len(opened)} failed traces that I opened, such as "
            f"{inquiry.cite(trace_id)}. {prose(origin['evidence'])}"
        )
    causes = await _root_cause(inquiry, question)
    trace_id, worst = ranked[0][0]
    await inquiry.show(trace_id, [worst["span_id"]])
    figures = statistics_table(groups) if groups else ""
    return [f"**The errors start at {operation(worst)}.**", numbered(items), figures, *_changes(inquiry, causes)]


async def explain_changes(inquiry: Inquiry, question: Question) -> list[str]:
    causes = await _root_cause(inquiry, question)
    if not causes["suspects"]:
        return _changes(inquiry, causes)
    first = causes["suspects"][0]
    for trace_id in first["example_trace_ids"][:1]:
        findings = (await _diagnose(inquiry, trace_id, first["service"]))[1]
        await inquiry.show(trace_id, [each["span_id"] for each in findings])
    return [f"**The first suspect is {operation(first)}.**", *_changes(inquiry, causes)]


async def explain_health(inquiry: Inquiry, question: Question) -> list[str]:
    statistics = await _statistics(inquiry, question)
    if not statistics["groups"]:
        return [f"I found no spans. {hint(statistics)}"]
    return [*await explain_changes(inquiry, question), statistics_table(statistics["groups"]), basis(statistics)]


async def list_dependencies(inquiry: Inquiry, question: Question) -> list[str]:
    result = await inquiry.call("get_service_dependencies", start_time=question.since)
    calls = [row for row in result["dependencies"] if question.service in ("", row["caller"], row["callee"])]
    calls.sort(key=lambda row: -row["call_count"])
    rows = [(code(row["caller"]), code(row["callee"]), row["call_count"]) for row in calls[:_ROWS_SHOWN]]
    if not rows:
        return [f"I found no calls between services{' for it' if question.service else ''}. {hint(result)}"]
    more = f"Those are the {len(rows)} busiest of {len(calls)}." if len(calls) > len(rows) else ""
    return [table(("Caller", "Callee", "Calls"), rows), more, hint(result)]


def list_services(services: Sequence[str]) -> str:
    more = f" and {len(services) - _ROWS_SHOWN} more" if len(services) > _ROWS_SHOWN else ""
    return f"Services with traces: {', '.join(map(code, services[:_ROWS_SHOWN])) or 'none yet'}{more}."


async def _statistics(inquiry: Inquiry, question: Question, **filters: object) -> JsonObject:
    asked = {"service_name": question.service, "start_time_min": question.since}
    return await inquiry.call("get_span_statistics", **asked | filters)


async def _root_cause(inquiry: Inquiry, question: Question) -> JsonObject:
    return await inquiry.call("find_root_cause", service_name=question.service, start_time=question.since)


async def _diagnose(inquiry: Inquiry, trace_id: str, service: str) -> tuple[JsonObject, list[JsonObject]]:
    """The diagnosis, and those of its findings that lie in or below the service. The rest is not its doing."""
    diagnosis = await inquiry.call("diagnose_trace", trace_id=trace_id)
    findings = diagnosis["findings"]
    if not service or service == diagnosis["root"]["service"] or all(each["service"] == service for each in findings):
        return diagnosis, findings
    spans = (await inquiry.call("get_trace_topology", trace_id=trace_id))["spans"]
    paths = [span["path"].split("/") for span in spans]
    own = {path[-1] for path, span in zip(paths, spans, strict=True) if span["service"] == service}
    below = {path[-1] for path in paths if not own.isdisjoint(path)}
    return diagnosis, [each for each in findings if each["service"] == service or each["span_id"] in below]


def _changes(inquiry: Inquiry, causes: JsonObject) -> list[str]:
    if not causes["suspects"]:
        return [f"I see no change over time. {hint(causes)}"]
    items = (
        f"{operation(each)}: {prose(each['reason'])}"
        + "".join(f" See {inquiry.cite(trace_id)}." for trace_id in each["example_trace_ids"][:1])
        for each in causes["suspects"][:_SUSPECTS_SHOWN]
    )
    return ["What changed:", numbered(items)]
