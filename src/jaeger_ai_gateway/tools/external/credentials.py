"""What the gateway presents to an external server. It is never the caller's own token."""

import math
import secrets
import time
from typing import Any

from jaeger_ai_gateway.access.caller import Caller
from jaeger_ai_gateway.config.external import ExternalServer
from jaeger_ai_gateway.parsing.errors import InvalidInput

# The subject while the gateway lists a server's tools, which it does for nobody in particular.
GATEWAY_ITSELF = Caller(name="jaeger-ai-gateway")


class Credentials:
    def __init__(self, server_name: str, server: ExternalServer) -> None:
        """Raises `InvalidInput` if the key cannot sign."""
        self._server_name = server_name
        self._server = server
        self._key: Any = None
        if server.jwt:
            import jwt  # With its cryptography it costs start-up time and memory, so only where it is used.

            self._algorithm = server.jwt.algorithm.upper().replace("EDDSA", "EdDSA")
            try:
                self._key = jwt.get_algorithm_by_name(self._algorithm).prepare_key(server.jwt.key)
                self._encode = jwt.encode
                self.headers(GATEWAY_ITSELF)
            except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
                raise InvalidInput(f"external_servers.{server_name}.jwt.key: cannot sign {self._algorithm}") from None

    def headers(self, caller: Caller, tool: str = "", run_id: str = "") -> dict[str, str]:
        minted = self._server.jwt
        if not minted:
            return self._server.headers
        now = int(time.time())
        claims = {
            "iss": minted.issuer,
            "aud": minted.audience or self._server_name,
            "sub": caller.name,
            "iat": now,
            "exp": now + math.ceil(minted.lifetime),
            "jti": secrets.token_hex(16),
            "tenant": caller.tenant,
            "tool": tool,
            "run_id": run_id,
        }
        present = {name: value for name, value in claims.items() if value}
        token = self._encode(present, self._key, self._algorithm, {"kid": minted.key_id} if minted.key_id else None)
        return {**self._server.headers, "authorization": f"Bearer {token}"}
