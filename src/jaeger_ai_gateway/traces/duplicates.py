"""Spans that share an id, as they may in an exported file and in what Jaeger has stored."""

import itertools
from collections import defaultdict

import msgspec

from jaeger_ai_gateway.traces.span import Span


def mend_shared_ids(spans: list[Span]) -> dict[str, list[Span]]:
    """Groups the spans by id. Within a group, the span that children belong to comes first.

    Exact copies are dropped. A server span that shares its client's id, as in Zipkin, gets an id of its own.
    """
    groups: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        groups[span.span_id].append(span)
    unused_ids = (text for number in itertools.count(1) if (text := f"{number:016x}") not in groups)
    servers: list[tuple[Span, str]] = []
    for span_id in [span_id for span_id, group in groups.items() if len(group) > 1]:
        group = [span for _, span in sorted({_content(span): span for span in groups[span_id]}.items())]
        if any(span.kind == "client" for span in group):
            servers += [(span, span_id) for span in group if span.kind == "server"]
            group = [span for span in group if span.kind != "server"]
        groups[span_id] = group
    for server, _ in servers:
        server.span_id = next(unused_ids)
        groups[server.span_id] = [server]
    new_parents = {client_id: server.span_id for server, client_id in servers}
    for span in spans:
        span.parent_id = new_parents.get(span.parent_id, span.parent_id)
    for server, client_id in servers:
        server.parent_id = client_id
    return groups


def _content(span: Span) -> tuple[object, ...]:
    details = span.attributes(), span.resource_attributes(), span.status_message(), span.events(), span.links()
    identity = span.parent_id, span.service, span.name, span.kind, span.status
    return bool(span.parent_id), span.start_us, -span.end_us, *identity, msgspec.json.encode(details, order="sorted")
