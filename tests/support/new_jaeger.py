"""A strict stand-in for the query API of Jaeger 2.21 and later, which no package offers.

It knows only the documented routes and parameters, and refuses anything else.
"""

import json
from datetime import datetime

from starlette.responses import JSONResponse, PlainTextResponse

from tests.support.spans import trace_id_of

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


def _spans(document):
    for batch in document["resourceSpans"]:
        for wire in batch["scopeSpans"][0]["spans"]:
            yield batch["resource"]["attributes"][0]["value"]["stringValue"], wire


def _without_zeros(fields):
    return {key: value for key, value in fields.items() if value}


class NewJaeger:
    def __init__(self, *documents, needs_service=False, broken_service=None):
        self.documents = documents
        self.needs_service = needs_service
        self.broken_service = broken_service

    async def __call__(self, request):
        path, query = request.url.path, request.query_params
        spans = [pair for document in self.documents for pair in _spans(document)]
        if path == "/api/v3/services":
            return JSONResponse(_without_zeros({"services": sorted({service for service, _ in spans})}))
        if path == "/api/v3/operations":
            names = {wire["name"] for service, wire in spans if service == query["service"]}
            return JSONResponse(
                _without_zeros({"operations": [{"name": name, "spanKind": "internal"} for name in names]})
            )
        if path.startswith("/api/v3/traces/"):
            return self._traces([each for each in self.documents if trace_id_of(each) == path.rpartition("/")[2]])
        if path in ("/api/v3/traces", "/api/v3/trace-summaries"):
            return self._search(path, {name.removeprefix("query."): value for name, value in query.items()})
        return PlainTextResponse("404 page not found", 404)

    def _search(self, path, query):
        if not {"startTimeMin", "startTimeMax"} <= query.keys() <= _SEARCH:
            return _error(400, "query.startTimeMin and query.startTimeMax are required, and no unknown parameter")
        if self.needs_service and "serviceName" not in query:
            return _error(400, "service name must be set")
        if query.get("serviceName", "") == self.broken_service:
            return _error(500, "shard is down")
        found = [each for each in self.documents if any(self._matches(query, *pair) for pair in _spans(each))]
        found = found[-int(query["searchDepth"]) :]
        if path.endswith("/traces"):
            return self._traces(found)
        return JSONResponse(_without_zeros({"summaries": [self._summary(each) for each in found]}))

    def _matches(self, query, service, wire):
        start, end = int(wire["startTimeUnixNano"]), int(wire["endTimeUnixNano"])
        earliest, latest = (
            datetime.fromisoformat(query[name]).timestamp() for name in ("startTimeMin", "startTimeMax")
        )
        shortest, longest = (
            int(query.get(name, "0us").removesuffix("us")) * 1000 for name in ("durationMin", "durationMax")
        )
        attributes = {pair["key"]: str(*pair["value"].values()) for pair in wire["attributes"]}
        return (
            earliest <= start / 1e9 <= latest
            and shortest <= end - start <= (longest or end - start)
            and (query.get("serviceName", service), query.get("operationName", wire["name"])) == (service, wire["name"])
            and json.loads(query.get("attributes", "{}")).items() <= attributes.items()
        )

    def _traces(self, documents):
        batches = [batch for document in documents for batch in document["resourceSpans"]]
        return (
            PlainTextResponse(json.dumps({"result": {"resourceSpans": batches}}))
            if batches
            else _error(404, "No traces found")
        )

    def _summary(self, document):
        spans = list(_spans(document))
        service, root = next(pair for pair in spans if not pair[1]["parentSpanId"])
        return _without_zeros(
            {
                "traceId": root["traceId"],
                "rootServiceName": service,
                "rootOperationName": root["name"],
                "minStartTimeUnixNano": str(min(int(wire["startTimeUnixNano"]) for _, wire in spans)),
                "maxEndTimeUnixNano": str(max(int(wire["endTimeUnixNano"]) for _, wire in spans)),
                "spanCount": len(spans),
                "errorSpanCount": sum("status" in wire for _, wire in spans),
                "services": [{"name": name} for name in {name for name, _ in spans}],
            }
        )
