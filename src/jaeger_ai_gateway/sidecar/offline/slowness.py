"""The playbook for "why is it slow?"."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.sidecar.offline.changes import explain_suspects
from jaeger_ai_gateway.sidecar.offline.inquiry import Inquiry
from jaeger_ai_gateway.sidecar.offline.phrases import basis, finding_list, hint, operation, statistics_list
from jaeger_ai_gateway.sidecar.offline.question import Question
from jaeger_ai_gateway.sidecar.offline.scope import diagnose, find_causes, find_statistics

_DELAYS = ("timeout", "n_plus_one", "retries", "slow_span", "gap")
_NOT_SLOWDOWNS = ("errors", "missing_calls")


async def explain_slowness(inquiry: Inquiry, question: Question) -> list[str]:
    statistics = await find_statistics(inquiry, question)
    causes = await find_causes(inquiry, question)
    if not (groups := statistics["groups"]):
        return [f"I found no spans. {hint(statistics)}"]
    # A change across many traces says more than the one slowest run, which may be a stray.
    if suspects := [each for each in causes["suspects"] if each["kind"] not in _NOT_SLOWDOWNS]:
        opening = await explain_suspects(inquiry, "The slowdown starts at", suspects)
    else:
        opening = await explain_slowest_run(inquiry, question, groups)
    return [*opening, statistics_list(groups), basis(statistics, question.service)]


async def explain_slowest_run(inquiry: Inquiry, question: Question, groups: Sequence[JsonObject]) -> list[str]:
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
