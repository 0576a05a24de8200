"""Playbooks for a service, or for all of them. Each returns paragraphs."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, numbered, prose, table
from jaeger_ai_gateway.sidecar.offline.phrases import basis, finding_list, hint, operation, statistics_table
from jaeger_ai_gateway.sidecar.offline.question import Question
from jaeger_ai_gateway.sidecar.offline.scope import diagnose, find_causes

_SUSPECTS_SHOWN = 3
_FAILED_TRACES_OPENED = 5
_ROWS_SHOWN = 40
_FAILURES = ("error_origin", "timeout")
_DELAYS = ("timeout", "n_plus_one", "retries", "slow_span", "gap")
_NOT_SLOWDOWNS = ("errors", "missing_calls")


async def explain_slowness(inquiry: Inquiry, question: Question) -> list[str]:
    statistics = await _statistics(inquiry, question)
    if not (groups := statistics["groups"]):
        return [f"I found no spans. {hint(statistics)}"]
    causes = await find_causes(inquiry, question.service, question.since)
    # A change across many traces says more than the one slowest run, which may be a stray.
    if suspects := [each for each in causes["suspects"] if each["kind"] not in _NOT_SLOWDOWNS]:
        opening = await _explain_suspects(inquiry, "The slowdown starts at", suspects)
    else:
        opening = await _explain_slowest_run(inquiry, question, groups)
    return [*opening, statistics_table(groups), basis(statistics, question.service)]


async def _explain_slowest_run(inquiry: Inquiry, question: Question, groups: Sequence[JsonObject]) -> list[str]:
    # Across all services the longest span is only some root, so there the most own time tells more.
    slowest = max(groups, key=lambda group: group["p95_us"]) if question.service else groups[0]
    diagnosis = await diagnose(inquiry, slowest["example_trace_ids"][0], question.service)
    delays = [each for each in diagnosis["findings"] if each["kind"] in _DELAYS]
    await inquiry.show(diagnosis["trace_id"], [each["span_id"] for each in delays])
    timing = (
        f"{operation(slowest)} takes {format_duration(slowest['p50_us'])} at the median and "
        f"{format_duration(slowest['p95_us'])} at p95, and I found no slowdown over time."
    )
    trace = inquiry.cite(diagnosis["trace_id"])
    if not delays:
        return [f"**I see no clear delay.** {timing} Nothing stands out in its slowest run, in {trace}."]
    return [f"**The time goes to {operation(delays[0])}.** {timing} In its slowest run, {trace}:", finding_list(delays)]


async def explain_errors(inquiry: Inquiry, question: Question) -> list[str]:
    failed = await _statistics(inquiry, question, attributes={"error": "true"})
    # A service can be fine by its own spans while a call below it fails.
    filters = {"service_name": question.service, "start_time_min": question.since, "with_errors": True}
    newest = await inquiry.call("search_traces", **filters, search_depth=_FAILED_TRACES_OPENED)
    commonest = sorted(failed["groups"], key=lambda group: -group["count"])
    candidates = [group["example_trace_ids"][0] for group in commonest] + [row["trace_id"] for row in newest["traces"]]
    opened = list(dict.fromkeys(candidates))[:_FAILED_TRACES_OPENED]
    origins: dict[tuple[str, str], dict[str, JsonObject]] = {}
    for trace_id in opened:
        for each in (await diagnose(inquiry, trace_id, question.service))["findings"]:
            if each["kind"] in _FAILURES:
                origins.setdefault((each["service"], each["span_name"]), {}).setdefault(trace_id, each)
    if not origins:
        return _without_origins(question, commonest, newest, len(opened))

    causes = await find_causes(inquiry, question.service, question.since)
    news = {(each["service"], each["span_name"]): each for each in causes["suspects"] if each["kind"] == "errors"}
    # Errors that are new come before those that have always been there.
    ranked = sorted(origins, key=lambda named: (named not in news, -len(origins[named])))[:_SUSPECTS_SHOWN]
    items, groups = [], []
    for named in ranked:
        trace_id, origin = next(iter(origins[named].items()))
        groups += (await _statistics(inquiry, question, service_name=named[0], span_name=named[1]))["groups"]
        items.append(
            f"{operation(origin)}, in {len(origins[named])} of the {len(opened)} failed traces that I opened, such as "
            f"{inquiry.cite(trace_id)}. {prose(news[named]['reason'] if named in news else origin['evidence'])}"
        )
    items += [_suspect(inquiry, each) for named, each in news.items() if named not in origins][:_SUSPECTS_SHOWN]
    trace_id, first = next(iter(origins[ranked[0]].items()))
    await inquiry.show(trace_id, [first["span_id"]])
    others = ", ".join(operation(next(iter(origins[named].values()))) for named in origins if named not in ranked)
    rest = others and f"Errors also start at {others}."
    return [f"**The errors start at {operation(first)}.**", numbered(items), rest, statistics_table(groups)]


def _without_origins(question: Question, failed: Sequence[JsonObject], search: JsonObject, opened: int) -> list[str]:
    subject = code(question.service) if question.service else "any service"
    opening = "These spans failed" if failed else "I found no failed span"
    elsewhere = f"In the {opened} failed traces that I opened, the errors start outside it and what it calls."
    return [
        f"**{opening} in {subject}** from {prose(search['window'])}.",
        statistics_table(failed),
        elsewhere if opened and question.service else "",
        prose(search.get("error", "")),
    ]


async def explain_changes(inquiry: Inquiry, question: Question) -> list[str]:
    causes = await find_causes(inquiry, question.service, question.since)
    if not causes["suspects"]:
        subject = f" in or below {code(question.service)}" if question.service else ""
        return [f"**I see no change{subject}.** {hint(causes)}"]
    return [*await _explain_suspects(inquiry, "The first suspect is", causes["suspects"]), hint(causes)]


async def _explain_suspects(inquiry: Inquiry, verdict: str, suspects: Sequence[JsonObject]) -> list[str]:
    first = suspects[0]
    for trace_id in first["example_trace_ids"][:1]:
        named = {"service_name": first["service"], "span_name": first["span_name"]}
        spans = (await inquiry.call("find_spans", trace_id=trace_id, **named))["spans"] if inquiry.can_highlight else []
        await inquiry.show(trace_id, [span["span_id"] for span in spans])
    items = (_suspect(inquiry, each) for each in suspects[:_SUSPECTS_SHOWN])
    return [f"**{verdict} {operation(first)}.**", numbered(items)]


def _suspect(inquiry: Inquiry, suspect: JsonObject) -> str:
    example = "".join(f" See {inquiry.cite(trace_id)}." for trace_id in suspect["example_trace_ids"][:1])
    return f"{operation(suspect)}. {prose(suspect['reason'])}{example}"


async def explain_health(inquiry: Inquiry, question: Question) -> list[str]:
    statistics = await _statistics(inquiry, question)
    if not statistics["groups"]:
        return [f"I found no spans. {hint(statistics)}"]
    figures = statistics_table(statistics["groups"]), basis(statistics, question.service)
    return [*await explain_changes(inquiry, question), *figures]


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
