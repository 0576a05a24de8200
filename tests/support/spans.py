"""Builds OTLP traces for tests. Times are milliseconds from the trace's start."""

import json
import secrets
import time

from jaeger_ai_gateway.traces.decoding import decode_traces
from jaeger_ai_gateway.traces.masking import Masker

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}


def span_id(number):
    return f"{number:016x}"


def key_values(attributes):
    return [{"key": key, "value": _any_value(value)} for key, value in (attributes or {}).items()]


def _any_value(value):
    if isinstance(value, dict):
        return value  # Already an AnyValue.
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    field = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {field: str(value) if field == "intValue" else value}


def span(number, parent=None, start=0, end=100, *, service="shop", name=None, kind="internal", **more):
    """`more`: error (True or a message), attributes, resource, events [(name, ms, attributes)], links [span number]."""
    return {"number": number, "parent": parent, "start": start, "end": end, "service": service, "kind": kind} | {
        "name": name or f"op{number}",
        **more,
    }


def otlp(spans, trace_id=None, start_ns=None):
    """One trace as an OTLP document. It starts ten minutes ago unless told otherwise."""
    trace_id = trace_id or secrets.token_hex(16)
    start_ns = (int(time.time()) - 600) * 10**9 if start_ns is None else start_ns

    def instant(milliseconds):
        return str(start_ns + round(milliseconds * 10**6))

    batches = {}
    for each in spans:
        wire = {
            "traceId": trace_id,
            "spanId": span_id(each["number"]),
            "parentSpanId": span_id(each["parent"]) if each["parent"] else "",
            "name": each["name"],
            "kind": _KINDS[each["kind"]],
            "startTimeUnixNano": instant(each["start"]),
            "endTimeUnixNano": instant(each["end"]),
            "attributes": key_values(each.get("attributes")),
            "events": [
                {"name": name, "timeUnixNano": instant(at), "attributes": key_values(attributes)}
                for name, at, attributes in each.get("events", ())
            ],
            "links": [{"traceId": trace_id, "spanId": span_id(number)} for number in each.get("links", ())],
        }
        if error := each.get("error"):
            wire["status"] = {"code": 2, "message": "" if error is True else error}
        resource = {"service.name": each["service"], **each.get("resource", {})}
        batches.setdefault(json.dumps(key_values(resource)), []).append(wire)
    return {
        "resourceSpans": [
            {"resource": {"attributes": json.loads(resource)}, "scopeSpans": [{"spans": wires}]}
            for resource, wires in batches.items()
        ]
    }


def trace_id_of(document):
    return document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]


def trace_of(spans, **options):
    (trace,) = decode_traces(json.dumps(otlp(spans, **options)).encode(), Masker())
    return trace


def write_traces(path, *documents):
    """Writes JSON Lines, and returns the path as text."""
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return str(path)
