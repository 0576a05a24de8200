"""The chance with which a tracer kept a trace, where the trace states it."""

import re

from jaeger_ai_gateway.traces.attributes import as_number
from jaeger_ai_gateway.traces.trace import Trace

# OpenTelemetry's rejection threshold: a fraction in hexadecimal, within the `ot` entry of the W3C trace state.
_THRESHOLD = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?th:([0-9a-f]{1,14})\s*(?:[;,]|$)")
_SAMPLER_KEYS = ("sampler.type", "sampler.param")
_HAS_SAMPLER = re.compile(rb"sampler\.param")
# Below this, one trace would outweigh all others, and the figure is more likely a mistake.
_MIN_CHANCE = 1e-9


def requests_per_trace(trace: Trace) -> float:
    """How many requests it stands for (its adjusted count), as its root says. 1 if that says nothing."""
    root, chance = trace.root, 1.0
    if threshold := _THRESHOLD.search(root.trace_state()):
        chance = 1 - int(threshold[1], 16) / 16 ** len(threshold[1])
    elif root.may_mention(_HAS_SAMPLER):
        sampler, parameter = map(root.attributes(_SAMPLER_KEYS).get, _SAMPLER_KEYS)
        # For the other samplers of Jaeger's clients, the parameter is a rate or a flag.
        if sampler == "probabilistic":
            chance = as_number(parameter) or 1
    return 1 / chance if _MIN_CHANCE <= chance <= 1 else 1
