"""Writes the last part of `docs/tools.md` from the tools themselves: `make docs`."""

from jaeger_ai_gateway.tools.catalog import TELEMETRY_TOOLS
from tests.support.programs import REPOSITORY

PAGE = REPOSITORY / "docs/tools.md"

_HEADING = "## Reference\n"
_NOTE = "`make docs` generates this part. The descriptions are what a model reads; arguments in bold are required.\n"


def _section(tool):
    schema = tool.input_schema
    lines = [f"### `{tool.name}`", "", tool.description, "", "| Argument | Type | Note |", "|---|---|---|"]
    for name, field in schema["properties"].items():
        shown = f"**`{name}`**" if name in schema.get("required", ()) else f"`{name}`"
        lines.append(f"| {shown} | {', '.join(field.get('enum', [field['type']]))} | {field.get('description', '')} |")
    return "\n".join(lines) + "\n"


def current_page():
    return "\n".join([PAGE.read_text().partition(_HEADING)[0] + _HEADING, _NOTE, *map(_section, TELEMETRY_TOOLS)])


if __name__ == "__main__":
    PAGE.write_text(current_page())
