"""Playbooks for questions that name no symptom."""

from collections.abc import Sequence

from jaeger_ai_gateway.sidecar.offline.changes import explain_suspects
from jaeger_ai_gateway.sidecar.offline.failures import explain_errors
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.markdown import code, table
from jaeger_ai_gateway.sidecar.offline.phrases import basis, count, hint, statistics_list
from jaeger_ai_gateway.sidecar.offline.question import Question
from jaeger_ai_gateway.sidecar.offline.scope import find_causes, find_statistics
from jaeger_ai_gateway.sidecar.offline.slowness import explain_slowest_run

_ROWS_SHOWN = 40


async def explain_health(inquiry: Inquiry, question: Question) -> list[str]:
    """What changed; or else what fails; or else where the time goes."""
    statistics = await find_statistics(inquiry, question)
    causes = await find_causes(inquiry, question)
    if not (groups := statistics["groups"]):
        return [f"I found no spans. {hint(statistics)}"]
    if suspects := causes["suspects"]:
        opening = await explain_suspects(inquiry, "The first suspect is", suspects)
    elif any(group["error_count"] for group in groups):
        return await explain_errors(inquiry, question)
    else:
        opening = await explain_slowest_run(inquiry, question, groups)
    return [*opening, statistics_list(groups), basis(statistics, question.service)]


async def list_dependencies(inquiry: Inquiry, question: Question) -> list[str]:
    result = await inquiry.call("get_service_dependencies", start_time=question.since)
    calls = [row for row in result["dependencies"] if question.service in ("", row["caller"], row["callee"])]
    calls.sort(key=lambda row: -row["call_count"])
    rows = [(code(row["caller"]), code(row["callee"]), count(row, "call_count")) for row in calls[:_ROWS_SHOWN]]
    if not rows:
        return [f"I found no calls between services{' for it' if question.service else ''}. {hint(result)}"]
    more = f"Those are the {len(rows)} busiest of {len(calls)}." if len(calls) > len(rows) else ""
    return [table(("Caller", "Callee", "Calls"), rows), more, hint(result)]


def list_services(services: Sequence[str]) -> str:
    more = f" and {len(services) - _ROWS_SHOWN} more" if len(services) > _ROWS_SHOWN else ""
    return f"Services with traces: {', '.join(map(code, services[:_ROWS_SHOWN])) or 'none yet'}{more}."
