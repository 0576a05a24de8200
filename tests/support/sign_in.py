"""Signing in as a browser does, without one."""


async def signed_in(gateway, token):
    """The header with the cookie, which every port of the host gets, and the header with the proof."""
    reply = await gateway.http.post(f"{gateway.url}/api/ai/sign-in", headers={"authorization": f"Bearer {token}"})
    gateway.http.cookies.clear()
    return {"cookie": reply.headers["set-cookie"].partition(";")[0]}, {"jaeger-ai-proof": reply.json()["proof"]}
