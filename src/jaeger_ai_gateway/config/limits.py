"""The `limits` block. `docs/limits.md` explains each."""

from typing import Annotated

import attrs

from jaeger_ai_gateway.config.fields import KIB, MIB, PositiveSeconds
from jaeger_ai_gateway.parsing.forms import Count, PositiveCount, at_least


@attrs.frozen(kw_only=True)
class CallerLimits:
    calls_per_minute: PositiveCount = 6000
    turns_per_minute: PositiveCount = 300
    concurrent_calls: PositiveCount = 64
    concurrent_turns: PositiveCount = 50


@attrs.frozen(kw_only=True)
class Limits:
    per_caller: CallerLimits = CallerLimits()
    concurrent_calls: PositiveCount = 1000
    concurrent_turns: PositiveCount = 1000
    calls_per_turn: PositiveCount = 500
    ui_tools_per_turn: Count = 128
    external_tools_per_turn: Count = 40
    call_timeout: PositiveSeconds = 120.0
    browser_answer_timeout: PositiveSeconds = 120.0
    connections: PositiveCount = 4096
    request_timeout: PositiveSeconds = 30.0
    stalled_reader_timeout: PositiveSeconds = 30.0
    mcp_request_size: PositiveCount = 4 * MIB
    result_size: Annotated[int, at_least(16 * KIB)] = 32 * KIB
    history_size: Count = 48_000
    jaeger_response_size: PositiveCount = 512 * MIB
    trace_file_size: PositiveCount = 2048 * MIB
    cache_size: Count = 256 * MIB
