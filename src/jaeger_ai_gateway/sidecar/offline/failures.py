"""The playbook for "what is failing?"."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.offline.changes import SUSPECTS_SHOWN, explain_suspects, suspect_item
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, numbered, prose
from jaeger_ai_gateway.sidecar.offline.phrases import operation, statistics_list
from jaeger_ai_gateway.sidecar.offline.question import Question
from jaeger_ai_gateway.sidecar.offline.scope import diagnose, find_causes, find_statistics

_FAILED_TRACES_OPENED = 5
_FAILURES = ("error_origin", "timeout")


async def explain_errors(inquiry: Inquiry, question: Question) -> list[str]:
    failed = await find_statistics(inquiry, question, attributes={"error": "true"})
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
    causes = await find_causes(inquiry, question)
    news = {(each["service"], each["span_name"]): each for each in causes["suspects"] if each["kind"] == "errors"}
    if news and not origins:  # An HTTP error code need not come with an Error status.
        return await explain_suspects(inquiry, "The errors start at", [*news.values()])
    if not origins:
        return _without_origins(question, commonest, newest, len(opened))

    # Errors that are new come before those that have always been there.
    ranked = sorted(origins, key=lambda named: (named not in news, -len(origins[named])))[:SUSPECTS_SHOWN]
    items, groups = [], []
    for named in ranked:
        trace_id, origin = next(iter(origins[named].items()))
        groups += (await find_statistics(inquiry, question, service_name=named[0], span_name=named[1]))["groups"]
        items.append(
            f"{operation(origin)}, in {len(origins[named])} of the {len(opened)} failed traces that I opened, such as "
            f"{inquiry.cite(trace_id)}. {prose(news[named]['reason'] if named in news else origin['evidence'])}"
        )
    items += [suspect_item(inquiry, each) for named, each in news.items() if named not in origins][:SUSPECTS_SHOWN]
    trace_id, first = next(iter(origins[ranked[0]].items()))
    await inquiry.show(trace_id, [first["span_id"]])
    others = ", ".join(operation(next(iter(origins[named].values()))) for named in origins if named not in ranked)
    rest = others and f"Errors also start at {others}."
    return [f"**The errors start at {operation(first)}.**", numbered(items), rest, statistics_list(groups)]


def _without_origins(question: Question, failed: Sequence[JsonObject], search: JsonObject, opened: int) -> list[str]:
    subject = code(question.service) if question.service else "any service"
    opening = "These spans failed" if failed else "I found no failed span"
    elsewhere = f"In the {opened} failed traces that I opened, the errors start outside it and what it calls."
    return [
        f"**{opening} in {subject}** from {prose(search['window'])}.",
        statistics_list(failed),
        elsewhere if opened and question.service else "",
        prose(search.get("error", "")),
    ]
