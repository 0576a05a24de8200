"""Parts of tool results as Markdown."""

from collections.abc import Sequence

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.sidecar.offline.markdown import code, prose

_KINDS = {"n_plus_one": "N+1 calls", "error_origin": "An error starts", "slow_span": "Slow span"}
_ROWS = 3


def operation(row: JsonObject) -> str:
    return f"{code(row['span_name'])} in {code(row['service'])}"


def kind(name: str) -> str:
    return _KINDS.get(name) or prose(name.replace("_", " ").capitalize())


def finding_list(findings: Sequence[JsonObject]) -> str:
    return "\n".join(
        f"- **{kind(each['kind'])}**: {operation(each)} (span {code(each['span_id'])}). {prose(each['evidence'])}"
        for each in findings
    )


def statistics_list(groups: Sequence[JsonObject]) -> str:
    """Not a table, which would not fit the panel in Jaeger's UI."""
    items = [f"- {operation(group)}: {_figures(group)}" for group in groups[:_ROWS]]
    return "\n".join(["Figures by operation:\n", *items]) if items else ""


def count(row: JsonObject, field: str) -> str:
    return f"about {row[field]:,} (±{row['margin']:,})" if "margin" in row else f"{row[field]:,}"


def _figures(group: JsonObject) -> str:
    p50, p95, own = (format_duration(group[field]) for field in ("p50_us", "p95_us", "self_time_us"))
    failed = (
        f", {'about ' * ('error_margin' in group)}{100 * group['error_rate']:.3g}% failed"
        if group["error_count"]
        else ""
    )
    return f"count {count(group, 'count')}{failed}, p50 {p50}, p95 {p95}, own time in all {own}"


def basis(statistics: JsonObject, service: str) -> str:
    sample = statistics["sample"]
    scope = "" if service else " You named no service that I know, so I looked at all of them."
    if sample["complete"]:
        period = prose(sample.get("covers", sample["window"]))
        return f"The figures cover {sample['trace_count']} traces from {period}.{scope}"
    return (
        f"The figures are estimates for {prose(sample['window'])}, from {sample['trace_count']:,} of about "
        f"{sample['estimated_trace_count']:,} traces.{scope}"
    )


def hint(result: JsonObject) -> str:
    return prose(result.get("hint", ""))
