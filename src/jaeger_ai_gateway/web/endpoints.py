"""Every route. The first whose path matches serves the request."""

from jaeger_ai_gateway.web import chat, identity, status
from jaeger_ai_gateway.web.exchange import Endpoint
from jaeger_ai_gateway.web.mcp import McpMounts


def all_endpoints(mcp: McpMounts) -> list[Endpoint]:
    return [
        mcp.shared,
        mcp.turn_scoped,
        chat.CHAT_TURN,
        chat.TOOL_RESULT,
        status.LIVENESS,
        status.READINESS,
        status.PROMETHEUS,
        status.PROBE,
        identity.RESOURCE_METADATA,
        identity.SIGN_IN,
        identity.SIGN_OUT,
    ]
