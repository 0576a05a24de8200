"""A strict stand-in for the query API of Jaeger 2.21 and later, which no package offers.

It knows only the documented routes and parameters, and refuses anything else.
"""

import json
from bisect import bisect
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

import msgspec
from starlette.responses import JSONResponse, PlainTextResponse

from jaeger_ai_gateway.parsing.times import parse_duration, parse_instant
from jaeger_ai_gateway.traces.span import KINDS

_MAX_DEPTH = 10_000
_START = attrgetter("start_ns")
_SEARCH = {
    "startTimeMin",
    "startTimeMax",
    "serviceName",
    "operationName",
    "durationMin",
    "durationMax",
    "searchDepth",
    "attributes",
    "rawTraces",
    "raw_traces",
}


def _error(status, message):
    return PlainTextResponse(json.dumps({"error": {"httpCode": status, "message": message}}), status)


def _as_text(pairs):
    values = ((pair["key"], *pair["value"].values()) for pair in pairs)
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in values}


def _without_zeros(fields):
    return {key: value for key, value in fields.items() if value}


class _Row(NamedTuple):
    start_ns: int
    duration_ns: int
    service: str
    name: str
    attributes: dict
    trace_id: str


class NewJaeger:
    """With `as_clickhouse`, the oldest matches of one operation come first, and only a tag is an error."""

    def __init__(self, *documents, needs_service=False, broken_service=None, as_clickhouse=False):
        self.needs_service, self.broken_service, self.as_clickhouse = needs_service, broken_service, as_clickhouse
        self._batches, self._rows, self._kinds = defaultdict(list), [], defaultdict(set)
        for batch in (batch for document in documents for batch in document["resourceSpans"]):
            resource = _as_text(batch["resource"]["attributes"])
            service = resource["service.name"]
            for wire in batch["scopeSpans"][0]["spans"]:
                self._batches[wire["traceId"]].append({**batch, "scopeSpans": [{"spans": [wire]}]})
                self._kinds[service].add((wire["name"], KINDS[wire["kind"] - 1]))
                start, end = int(wire["startTimeUnixNano"]), int(wire["endTimeUnixNano"])
                failure = {"error": "true"} if wire.get("status") and not as_clickhouse else {}
                attributes = resource | _as_text(wire["attributes"]) | failure
                self._rows.append(_Row(start, end - start, service, wire["name"], attributes, wire["traceId"]))
        self._rows.sort(key=_START)

    async def __call__(self, request):
        path, query = request.url.path, request.query_params
        if path == "/api/v3/services":
            return JSONResponse(_without_zeros({"services": sorted(self._kinds)}))
        if path == "/api/v3/operations":
            listed = [{"name": name, "spanKind": kind} for name, kind in self._kinds.get(query["service"], ())]
            return JSONResponse(_without_zeros({"operations": listed}))
        if path == "/api/dependencies":
            return JSONResponse({"data": []})
        if path.startswith("/api/v3/traces/"):
            return self._traces([path.rpartition("/")[2]])
        if path in ("/api/v3/traces", "/api/v3/trace-summaries"):
            return self._search({name.removeprefix("query."): value for name, value in query.items()})
        return PlainTextResponse("404 page not found", 404)

    def _search(self, query):
        if not {"startTimeMin", "startTimeMax"} <= query.keys() <= _SEARCH:
            return _error(400, "query.startTimeMin and query.startTimeMax are required, and no unknown parameter")
        if self.needs_service and "serviceName" not in query:
            return _error(400, "service name must be set")
        if query.get("serviceName", "") == self.broken_service:
            return _error(500, "shard is down")
        if (depth := int(query["searchDepth"])) > _MAX_DEPTH:
            return _error(500, f"search depth {depth} exceeds maximum allowed {_MAX_DEPTH}")
        earliest, latest = (1000 * parse_instant(query[name]) for name in ("startTimeMin", "startTimeMax"))
        shortest, longest = (1000 * parse_duration(query.get(name, "0")) for name in ("durationMin", "durationMax"))
        attributes = json.loads(query.get("attributes", "{}")).items()
        rows = [
            row
            for row in self._rows[bisect(self._rows, earliest - 1, key=_START) : bisect(self._rows, latest, key=_START)]
            if query.get("serviceName", row.service) == row.service
            and query.get("operationName", row.name) == row.name
            and shortest <= row.duration_ns <= (longest or row.duration_ns)
            and attributes <= row.attributes.items()
        ]
        rows = sorted(rows, key=attrgetter("service", "name")) if self.as_clickhouse else reversed(rows)
        return self._traces(list(dict.fromkeys(row.trace_id for row in rows))[:depth])

    def _traces(self, trace_ids):
        batches = [batch for trace_id in trace_ids for batch in self._batches.get(trace_id, ())]
        if not batches:
            return _error(404, "No traces found")
        return PlainTextResponse(msgspec.json.encode({"result": {"resourceSpans": batches}}))
