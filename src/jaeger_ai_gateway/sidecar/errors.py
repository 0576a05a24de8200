from jaeger_ai_gateway.wire.jsonrpc import INTERNAL_ERROR, RpcError


class AgentError(RpcError):
    """Ends the turn. The user reads the message in the chat."""

    def __init__(self, message: str) -> None:
        super().__init__(INTERNAL_ERROR, message)
