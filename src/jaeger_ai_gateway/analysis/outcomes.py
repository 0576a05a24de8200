"""Which spans failed. OpenTelemetry leaves a server's 4xx without an Error status, and some tracers its 5xx too."""

from jaeger_ai_gateway.traces.attributes import unless_usual
from jaeger_ai_gateway.traces.span import Span
from jaeger_ai_gateway.traces.trace import Trace

HTTP_STATUS_KEYS = ("http.response.status_code", "http.status_code")
_ERROR_CODES = {str(code): code for code in range(400, 600)}
_ERROR_CODE = unless_usual(HTTP_STATUS_KEYS, "[123]")


def failed_spans(trace: Trace) -> dict[Span, int]:
    """Each with its HTTP status code if only that shows the failure, and else with 0.

    Reading attributes is slow. So codes are read where a request enters a service, and on the calls next to a failure.
    """
    spans, failed = trace.spans, dict.fromkeys(trace.errors, 0)
    troubled: set[int] = set()  # The spans that failed, and those below them.

    def read(span: Span) -> None:
        if span not in failed and (code := _error_code(span)):
            failed[span] = code

    for span in spans:
        parent = spans[span.parent_index] if span.parent_index >= 0 else None
        is_below = span.parent_index in troubled
        # Some tracers state no kinds.
        is_entry = not parent or span.kind == "server" or (span.kind == "internal" and parent.service != span.service)
        if is_entry or (is_below and span.kind == "client"):
            read(span)
        if span in failed and parent and parent.kind == "client" and len(parent.children) == 1:
            read(parent)
        if is_below or span in failed:
            troubled.add(span.index)
    return failed


def _error_code(span: Span) -> int:
    if not span.may_mention(_ERROR_CODE):
        return 0
    return max((_ERROR_CODES.get(str(code), 0) for code in span.attributes(HTTP_STATUS_KEYS).values()), default=0)
