"""The console's page and files."""

import re

from tests.support.gateway import running_gateway
from tests.support.recorder import raw_status


async def test_open_and_strict():
    """The page and all that it names load without a token, under a policy that allows nothing inline or remote."""
    async with running_gateway(base_path="/gw", auth={"tokens": [{"name": "a", "token": "a"}]}) as gateway:
        page = await gateway.http.get(f"{gateway.url}/api/ai/console")
        paths = re.findall(r'(?:src|href)="([^"]+)"', page.text)
        assert {(await gateway.http.get(page.url.join(path))).status_code for path in paths} == {200}
    policy = dict(rule.split(" ", 1) for rule in page.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert {sources for name, sources in policy.items() if name.endswith("-src")} == {"'none'", "'self'"}


async def test_revalidated():
    """A browser asks about a file each time, and gets it again only if it differs."""
    async with running_gateway() as gateway:
        url = f"{gateway.url}/api/ai/console/main.js"
        first = await gateway.http.get(url)
        assert first.headers["cache-control"] == "no-cache"
        for tag, status in ((first.headers["etag"], 304), ('"older"', 200)):
            assert (await gateway.http.get(url, headers={"if-none-match": tag})).status_code == status


async def test_only_its_files():
    """No path leads out of the console's folder."""
    async with running_gateway() as gateway:
        for name in ("../handler.py", "%2e%2e/handler.py", "chat", "%00", "x" * 5000):
            assert await raw_status(gateway, f"/api/ai/console/{name}") == 404
