from typing import NamedTuple

import attrs

from jaeger_ai_gateway.analysis.query import TraceQuery, Window
from jaeger_ai_gateway.analysis.root_cause.settling import settled
from jaeger_ai_gateway.analysis.root_cause.silence import Silence, silences
from jaeger_ai_gateway.analysis.root_cause.verdict import Explained, find_suspects
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.times import HOUR_US, SECOND_US, format_duration, format_instant, now_us
from jaeger_ai_gateway.sources.offload import compute
from jaeger_ai_gateway.sources.sampling import SAMPLE_SIZE, Sample, SampleSize, oldest_first, sample_traces
from jaeger_ai_gateway.tools.telemetry.arguments import Instant, Name, window_of
from jaeger_ai_gateway.tools.telemetry.budget import room_beside, take_fitting
from jaeger_ai_gateway.tools.telemetry.define import telemetry_tool
from jaeger_ai_gateway.tools.telemetry.notes import no_match_hint
from jaeger_ai_gateway.tools.telemetry.rows import operation_fields, short
from jaeger_ai_gateway.tools.telemetry.samples import (
    hint_field,
    progress_between,
    sample_fields,
)
from jaeger_ai_gateway.tools.tool import ToolCall
from jaeger_ai_gateway.traces.trace import count_spans

_SEARCHED_US, _RECENT_US = 2 * HOUR_US, 600 * SECOND_US
_WIDEST_BASELINE_US = 24 * HOUR_US
_HALF_SIZE = SampleSize(SAMPLE_SIZE.traces // 2, SAMPLE_SIZE.spans // 2)
# With fewer traces on a side, next to nothing can be told from chance; below the second figure, only a gross change.
_MIN_TRACES, _FEW_TRACES = 3, 20
_SILENCES_NAMED = 3


@attrs.frozen(kw_only=True)
class Arguments:
    start_time: Instant = None
    end_time: Instant = None
    baseline_start_time: Instant = None
    baseline_end_time: Instant = None
    service_name: Name = ""


class _Period(NamedTuple):
    window: Window
    sample: Sample


@telemetry_tool
async def find_root_cause(call: ToolCall, arguments: Arguments) -> JsonObject:
    """Start here for "why is it slow or failing?". Compares a window with a baseline (by default the window before)
    and ranks the operations where a new delay, error or extra call starts, with the version, host or customer behind
    it. With no times it searches the last two hours for the onset. service_name keeps to requests that touch that
    service. It also says if traces stopped coming."""
    window, baseline_window = _windows(call, arguments)
    service, hints = arguments.service_name, []
    if baseline_window:
        is_default = arguments.baseline_start_time is None and arguments.baseline_end_time is None
        baseline = await _read(call, baseline_window, service, _HALF_SIZE, 0, 0.3)
        if is_default and len(baseline.sample.traces) < _MIN_TRACES:
            wider = window_of(call.context.source, None, baseline_window.end_us, length_us=_WIDEST_BASELINE_US)
            if wider.start_us < baseline_window.start_us:
                baseline = await _read(call, wider, service, _HALF_SIZE, 0.3, 0.4)
        incident = await _read(call, window, service, _HALF_SIZE, 0.4, 0.8)
        in_baseline = {trace.trace_id for trace in baseline.sample.traces}
        traces = [
            *baseline.sample.traces,
            *(each for each in incident.sample.traces if each.trace_id not in in_baseline),
        ]
        split: int | None = len(in_baseline)
        if is_default and len(in_baseline) < _MIN_TRACES:
            hints.append(f"There are too few traces from {baseline.window}, so the window was compared with itself.")
            traces, split = incident.sample.traces, None
    else:
        incident = await _read_for_onset(call, window, service)
        traces, split = incident.sample.traces, None

    verdict = await compute(count_spans(traces), find_suspects, traces, split, service)
    if split is None:
        baseline, incident = _parted(incident, verdict.split)
        if verdict.suspects:
            course = verdict.suspects[0].course
            ended = f", and was last seen at {format_instant(course.last_seen_us)}" if course.later_count else ""
            hints.append(f"The change began at about {format_instant(incident.window.start_us)}{ended}.")
    silence = await _silence(call, service, baseline, incident)
    fields = {
        **({"silence": silence} if silence else {}),
        "incident": sample_fields(*incident),
        "baseline": sample_fields(*baseline),
        **call.context.trace_link("TRACE_ID"),
    }
    rows = take_fitting(map(_row, verdict.suspects), room_beside(fields, call.context.result_size))
    if baseline.sample.traces and (unlike := len(traces) - verdict.split - verdict.comparable_count):
        hints.append(f"Requests not compared, since the baseline lacks their kind: {unlike}.")
    if not rows:
        nothing = await _no_suspect_hint(call, service, incident, baseline, was_searched=split is None)
        hints.append("The traces before that show no change." if silence and incident.sample.traces else nothing)
    elif len(rows) < verdict.suspect_count:
        hints.append(
            f"Weaker suspects left out: {verdict.suspect_count - len(rows)}. Narrow the window or the service."
        )
    closing = {"total_count": verdict.suspect_count, "truncated": len(rows) < verdict.suspect_count}
    return {"suspects": rows, **fields, **closing, **hint_field(silence, *hints)}


def _windows(call: ToolCall, arguments: Arguments) -> tuple[Window, Window | None]:
    """The second is None if no argument says where the baseline ends, so that the onset is to be searched."""
    source = call.context.source
    start, baseline_start, baseline_end = (
        arguments.start_time,
        arguments.baseline_start_time,
        arguments.baseline_end_time,
    )
    if start is None:
        start = baseline_start if baseline_end is None else baseline_end + 1
    window = window_of(source, start, arguments.end_time, length_us=_SEARCHED_US, names=("start_time", "end_time"))
    if arguments.start_time is None and baseline_end is None:
        return window, None
    length = window.end_us - window.start_us
    if baseline_end is None:
        is_earlier = baseline_start is None or baseline_start < window.start_us
        baseline_end = max(0, window.start_us - 1) if is_earlier else (baseline_start or 0) + length
    baseline = window_of(
        source, baseline_start, baseline_end, length_us=length, names=("baseline_start_time", "baseline_end_time")
    )
    # Relative times are read an instant apart, so windows that were meant to meet may overlap by that much.
    if min(window.end_us, baseline.end_us) - max(window.start_us, baseline.start_us) > min(SECOND_US, length // 2):
        raise InvalidInput(f"baseline_end_time: the baseline, {baseline}, must not overlap the window, {window}")
    return window, baseline


async def _read(call: ToolCall, window: Window, service: str, size: SampleSize, done: float, until: float) -> _Period:
    query = TraceQuery(window=window, service=service)
    sample = await sample_traces(call.context.source, query, size, progress_between(call, done, until))
    if call.context.source.extent:
        return _Period(window, sample)
    kept = await compute(count_spans(sample.traces), settled, sample.traces, now_us())
    return _Period(window, sample if len(kept) == len(sample.traces) else Sample(kept, "part"))


async def _read_for_onset(call: ToolCall, window: Window, service: str) -> _Period:
    """Whoever asks about a live system was probably paged minutes ago, so those minutes get half of the sample."""
    recent = window.end_us - _RECENT_US
    if call.context.source.extent or recent <= window.start_us:
        return await _read(call, window, service, SAMPLE_SIZE, 0, 0.8)
    _, earlier = await _read(call, Window(window.start_us, recent), service, _HALF_SIZE, 0, 0.4)
    _, later = await _read(call, Window(recent, window.end_us), service, _HALF_SIZE, 0.4, 0.8)
    distinct = {trace.trace_id: trace for trace in (*earlier.traces, *later.traces)}
    return _Period(window, Sample(oldest_first(distinct.values()), max(earlier.coverage, later.coverage)))


def _parted(period: _Period, split: int) -> tuple[_Period, _Period]:
    (start, end), (traces, coverage) = period
    onset = min(max(start, traces[split].start_us), end) if traces else (start + end) // 2
    before = _Period(Window(start, max(start, onset - 1)), Sample(traces[:split], coverage))
    return before, _Period(Window(onset, end), Sample(traces[split:], coverage))


async def _silence(call: ToolCall, service: str, baseline: _Period, incident: _Period) -> str:
    """Empty unless traces stopped coming before the end of the window."""
    adjoins = abs(incident.window.start_us - baseline.window.end_us) <= SECOND_US
    samples = [baseline.sample, incident.sample] if adjoins else [incident.sample]
    traces = [trace for sample in samples for trace in sample.traces]
    extent = call.context.source.extent
    until = min(incident.window.end_us, extent.end_us if extent else now_us())
    is_sample = any(sample.coverage == "part" for sample in samples)
    found = await compute(count_spans(traces), silences, traces, until, service, is_sample)
    if not found:
        return ""
    more = f" So it is with {len(found) - _SILENCES_NAMED} more." if len(found) > _SILENCES_NAMED else ""
    told = " ".join(_silence_sentence(each, until) for each in found[:_SILENCES_NAMED])
    return f"{told}{more} A service may be down, get no requests, or fail to export its spans."


def _silence_sentence(silence: Silence, until_us: int) -> str:
    service, since, gap = silence
    source = f" from {short(service)}" if service else ""
    usual = f", where one came every {format_duration(gap)}" if gap else ""
    return f"No traces have come{source} since {format_instant(since)}, for {format_duration(until_us - since)}{usual}."


async def _no_suspect_hint(
    call: ToolCall, service: str, incident: _Period, baseline: _Period, *, was_searched: bool
) -> str:
    whole = Window(baseline.window.start_us, incident.window.end_us)
    for period in (incident,) if was_searched else (incident, baseline):
        if not period.sample.traces:
            query = TraceQuery(window=whole if was_searched else period.window, service=service)
            return f"Nothing was compared. {await no_match_hint(call.context.source, query)}"
    fewest = min(len(incident.sample.traces), len(baseline.sample.traces))
    finding = f"No change was found at any time from {whole}" if was_searched else "No change was found"
    caution = f", but with so few traces ({fewest} on one side) it could be missed" if fewest < _FEW_TRACES else ""
    return (
        f"{finding}{caution}. A fault older than the baseline is no change: try an earlier baseline, or "
        "get_span_statistics and diagnose_trace to see where time and errors are."
    )


def _row(suspect: Explained) -> JsonObject:
    attributes = [
        {
            "key": short(each.key),
            "value": short(each.value),
            "service": short(each.service),
            "bad_share": round(each.bad_share, 2),
            "other_share": round(each.other_share, 2),
        }
        for each in suspect.distinctions
    ]
    return {
        **operation_fields(suspect.operation),
        "kind": suspect.kind,
        "score": round(suspect.score, 3),
        "reason": suspect.reason,
        "last_seen": format_instant(suspect.course.last_seen_us),
        "attributes": attributes,
        "example_trace_ids": suspect.example_trace_ids,
        **({"baseline_trace_id": suspect.baseline_trace_id} if suspect.baseline_trace_id else {}),
    }
