"""Every metric. No label holds a name that a caller chose."""

from opentelemetry import metrics

from jaeger_ai_gateway import __version__

_meter = metrics.get_meter("jaeger_ai_gateway", __version__)
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


def _duration(name: str, description: str) -> metrics.Histogram:
    return _meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)


tool_calls = _meter.create_counter("jaeger.mcp.tool.calls", "{call}", "Tool calls that have ended")
tool_duration = _duration("jaeger.mcp.tool.duration", "How long tool calls took")
turns = _meter.create_counter("jaeger.ai.turns", "{turn}", "Turns that have ended, by outcome")
active_turns = _meter.create_up_down_counter("jaeger.ai.turns.active", "{turn}", "Turns in flight")
turn_duration = _duration("jaeger.ai.turn.duration", "How long turns took")
time_to_first_token = _duration("jaeger.ai.turn.time_to_first_token", "From a chat request to the agent's first words")
refusals = _meter.create_counter("jaeger.ai.refusals", "{request}", "HTTP requests that were refused, by status")
probes = _meter.create_counter("jaeger.ai.probes", "{probe}", "Probes, by leg and state")
leg_up = _meter.create_gauge("jaeger.ai.leg.up", "", "1 if a leg's last probe passed")
reloads = _meter.create_counter("jaeger.ai.reloads", "{reload}", "Reloads, by outcome")
last_reload_ok = _meter.create_gauge("jaeger.ai.last_reload.ok", "", "1 if the last load of the file worked")
