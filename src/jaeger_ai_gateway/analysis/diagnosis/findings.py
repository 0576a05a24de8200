"""Runs the detectors on a trace, and ranks what they find."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import get_args

from jaeger_ai_gateway.analysis.diagnosis.defects import defect_findings
from jaeger_ai_gateway.analysis.diagnosis.delays import delay_findings
from jaeger_ai_gateway.analysis.diagnosis.errors import error_findings
from jaeger_ai_gateway.analysis.diagnosis.finding import Finding, FindingKind
from jaeger_ai_gateway.analysis.diagnosis.repeats import repeat_findings
from jaeger_ai_gateway.analysis.operations import Call, call_of
from jaeger_ai_gateway.analysis.outcomes import failed_spans
from jaeger_ai_gateway.parsing.times import format_duration
from jaeger_ai_gateway.traces.trace import Trace

_KINDS = get_args(FindingKind)


def findings(trace: Trace) -> list[Finding]:
    """What failed the request comes first, then the rest by impact."""
    errors = list(error_findings(trace))
    overdue = {finding.span for finding in errors if finding.kind == "timeout"}
    delays = (finding for finding in delay_findings(trace) if finding.span not in overdue)
    others = _merged(trace, chain(repeat_findings(trace), delays, defect_findings(trace)))
    has_failed = trace.root in trace.derived(failed_spans)

    def rank(finding: Finding) -> tuple[int, int, int]:
        # No call takes more from a request than its whole duration, which is what a fatal error does.
        impact = min(finding.impact_us, trace.root.duration_us) if has_failed else finding.impact_us
        return -impact, _KINDS.index(finding.kind), finding.span.index

    return sorted([*errors, *others], key=rank)


def _merged(trace: Trace, found: Iterable[Finding]) -> Iterator[Finding]:
    """The same fault in many places is one finding."""
    groups: dict[tuple[str, Call], list[Finding]] = {}
    for finding in found:
        groups.setdefault((finding.kind, call_of(finding.span, trace.parent_of(finding.span))), []).append(finding)
    for group in groups.values():
        worst = max(group, key=lambda finding: finding.impact_us)
        if len(group) == 1:
            yield worst
            continue
        total = sum(finding.impact_us for finding in group)
        impact = worst.impact_us if worst.kind == "clock_skew" else min(total, trace.end_us - trace.start_us)
        evidence = f"{worst.evidence} The same occurs in {len(group)} places, {format_duration(total)} in all."
        yield Finding(worst.kind, worst.span, impact, evidence, sum(finding.span_count for finding in group))
