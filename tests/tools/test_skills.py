import codecs
import re

import pytest

from tests.support.gateway import running_gateway


async def test_index():
    """Every playbook that the index links to can be read, and is also offered as a prompt."""
    async with running_gateway() as gateway:
        links = re.findall(r"\]\(([^)]+)\)", (await gateway.call("read_skill", path="SKILL.md"))["instructions"])
        prompts = (await gateway.mcp().request("prompts/list", {}))["prompts"]
        assert {"detect-n-plus-one/SKILL.md", "error-root-cause/SKILL.md"} <= set(links)
        assert {f"{prompt['name']}/SKILL.md" for prompt in prompts} == set(links)
        for link in links:
            playbook = (await gateway.call("read_skill", path=link))["instructions"]
            prompt = await gateway.mcp().request(
                "prompts/get", {"name": link.split("/")[0], "arguments": {"subject": "cart"}}
            )
            assert prompt["messages"][0]["content"]["text"].startswith(playbook)
            assert prompt["messages"][0]["content"]["text"].endswith("cart\n")


@pytest.fixture
def skills_dir(tmp_path):
    folder = tmp_path / "skills"
    (folder / "db").mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(codecs.BOM_UTF8 + b"# Ours\r\n")
    (folder / "db/SKILL.md").write_text("x" * 512 * 1024)
    (folder / "huge.md").write_text("x" * (512 * 1024 + 1))
    (tmp_path / "outside.md").write_text("private")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    (folder / "up").symlink_to(tmp_path)
    return folder


async def test_custom(skills_dir):
    """An operator's folder appears under custom/, is linked from the index, and may exceed the usual result size."""
    async with running_gateway(ai={"mcp": {"skills_dir": str(skills_dir)}}) as gateway:
        assert "(custom/SKILL.md)" in (await gateway.call("read_skill", path="SKILL.md"))["instructions"]
        assert await gateway.call("read_skill", path="./custom/SKILL.md") == {"instructions": "# Ours\n"}
        assert len((await gateway.call("read_skill", path="custom/db"))["instructions"]) == 512 * 1024
        assert "512 KiB" in (await gateway.failure("read_skill", path="custom/huge.md"))["error"]


async def test_no_way_out(skills_dir):
    """No path or symbolic link leads outside the folder."""
    async with running_gateway(ai={"mcp": {"skills_dir": str(skills_dir)}}) as gateway:
        for path in (
            "custom/../outside.md",
            "custom/link.md",
            "custom/up/outside.md",
            str(skills_dir.parent / "outside.md"),
        ):
            assert "there is no skill" in (await gateway.failure("read_skill", path=path))["error"]
