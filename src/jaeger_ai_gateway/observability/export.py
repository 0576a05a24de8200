"""Sends the process's spans to an OTLP endpoint, if the `OTEL_*` variables or the configuration name one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import structlog
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource

from jaeger_ai_gateway import __version__

_EXPORT_SECONDS = 3.0  # Also bounds the last flush, which shutdown waits for.

_log = structlog.get_logger()


def own_resource(default_name: str, name: str = "") -> Resource:
    resource = Resource.create({"service.version": __version__})
    is_named = not str(resource.attributes["service.name"]).startswith("unknown_service")
    return resource if is_named and not name else resource.merge(Resource({"service.name": name or default_name}))


@contextmanager
def exporting_spans(resource: Resource, endpoint: str = "", headers: Mapping[str, str] | None = None) -> Iterator[None]:
    """Flushes when the block ends. `endpoint` is the collector's base URL, and wins over the variables."""
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "").lower()
    if not (endpoint or "otlp" in exporters or (_otlp_variable("ENDPOINT") and not exporters)):
        yield
        return
    # These take a fifth of a second to import.
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    url = endpoint and f"{endpoint.removesuffix('/v1/traces')}/v1/traces"
    timeout = None if _otlp_variable("TIMEOUT") else _EXPORT_SECONDS
    if not endpoint and (protocol := _otlp_variable("PROTOCOL")) not in ("", "http/protobuf"):
        remedy = "point OTEL_EXPORTER_OTLP_ENDPOINT at the collector's HTTP port, usually 4318"
        _log.warning("spans are sent as http/protobuf only", protocol=protocol, remedy=remedy)
    exporter = OTLPSpanExporter(url or None, headers=dict(headers or {}) or None, timeout=timeout)
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def _otlp_variable(suffix: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{suffix}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{suffix}", "")
