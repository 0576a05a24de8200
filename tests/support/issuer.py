"""An OAuth issuer: its published keys, tokens signed with them, and the flow by which a client gets one."""

import base64
import hashlib
import secrets
import time
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

from tests.support.servers import serving


class Issuer:
    def __init__(self):
        self.url = ""
        self.is_down = False
        self.fetches = 0
        self.rotations = 0
        self.authorizations = []  # The query of each request to sign in. The user agrees to all.
        self.claims_for = lambda scopes, resource: {"scope": " ".join(scopes), "aud": resource}
        self._codes = {}
        self.rotate()

    def rotate(self):
        self.rotations += 1
        self.key = ec.generate_private_key(ec.SECP256R1())

    def token(self, key=None, algorithm="ES256", **claims):
        usual = {"iss": self.url, "aud": "gateway", "sub": "ann", "exp": time.time() + 600, "scope": "telemetry"}
        present = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(
            present, key or (self.key if algorithm != "none" else None), algorithm, {"kid": str(self.rotations)}
        )

    async def publish(self, request):
        self.fetches += 1
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return JSONResponse({"keys": [{**public, "kid": str(self.rotations)}]}, 500 if self.is_down else 200)

    async def describe(self, request):
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "registration")}
        abilities = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
        return JSONResponse({"issuer": self.url, **endpoints, **abilities})

    async def register(self, request):
        return JSONResponse({**await request.json(), "client_id": "ide", "token_endpoint_auth_method": "none"}, 201)

    async def authorize(self, request):
        asked, code = dict(request.query_params), secrets.token_hex(8)
        self.authorizations.append(asked)
        self._codes[code] = asked
        return RedirectResponse(f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}", 302)

    async def redeem(self, request):
        form = dict(parse_qsl((await request.body()).decode()))
        asked = self._codes.pop(form["code"])
        digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if (digest.decode(), form["resource"]) != (asked["code_challenge"], asked["resource"]):
            return JSONResponse({"error": "invalid_grant"}, 400)
        token = self.token(**{"scope": None, **self.claims_for(asked["scope"].split(), asked["resource"])})
        return JSONResponse({"access_token": token, "token_type": "Bearer", "expires_in": 600})


@asynccontextmanager
async def running_issuer():
    """`issuer.config` is the `auth.jwt` block that trusts it."""
    issuer = Issuer()
    routes = [
        Route("/realm/keys", issuer.publish),
        Route("/realm/.well-known/openid-configuration", issuer.describe),
        Route("/realm/registration", issuer.register, methods=["POST"]),
        Route("/realm/authorization", issuer.authorize),
        Route("/realm/token", issuer.redeem, methods=["POST"]),
    ]
    async with serving(Starlette(routes=routes)) as url:
        issuer.url = f"{url}/realm"
        issuer.config = {"issuer": issuer.url, "audience": "gateway", "jwks_url": f"{issuer.url}/keys"}
        yield issuer
