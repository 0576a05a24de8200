"""An OAuth issuer's published keys, and tokens signed with them."""

import time
from contextlib import asynccontextmanager

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.responses import JSONResponse

from tests.support.servers import answering, serving


class Issuer:
    def __init__(self):
        self.is_down = False
        self.fetches = 0
        self.rotations = 0
        self.rotate()

    def rotate(self):
        self.rotations += 1
        self.key = ec.generate_private_key(ec.SECP256R1())

    def token(self, key=None, algorithm="ES256", **claims):
        usual = {
            "iss": "https://issuer.example",
            "aud": "gateway",
            "sub": "ann",
            "exp": time.time() + 600,
            "scope": "telemetry",
        }
        present = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(
            present, key or (self.key if algorithm != "none" else None), algorithm, {"kid": str(self.rotations)}
        )

    async def publish(self, request):
        self.fetches += 1
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return JSONResponse({"keys": [{**public, "kid": str(self.rotations)}]}, 500 if self.is_down else 200)


@asynccontextmanager
async def running_issuer():
    """`issuer.config` is the `auth.jwt` block that trusts it."""
    issuer = Issuer()
    async with serving(answering(issuer.publish)) as url:
        issuer.config = {"issuer": "https://issuer.example", "audience": "gateway", "jwks_url": url}
        yield issuer
