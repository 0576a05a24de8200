"""What the two tools that list names share."""

from collections.abc import Sequence
from typing import Annotated

import attrs

from jaeger_ai_gateway.parsing.forms import Count
from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.tools.telemetry.arguments import NamePattern
from jaeger_ai_gateway.tools.telemetry.budget import paging, room_beside, take_fitting

_DEFAULT_LIMIT = 100


@attrs.frozen(kw_only=True)
class NameArguments:
    pattern: NamePattern = None
    limit: Annotated[Count, f"Default {_DEFAULT_LIMIT}"] = 0
    offset: Count = 0

    def matches(self, name: str) -> bool:
        return self.pattern is None or self.pattern.search(name) is not None

    def page(self, field: str, rows: Sequence[object], result_size: int) -> JsonObject:
        wanted = rows[self.offset : self.offset + (self.limit or _DEFAULT_LIMIT)]
        shown = take_fitting(wanted, room_beside({}, result_size))
        return {field: shown, "total_count": len(rows), **paging(self.offset, len(shown), len(rows), "names")}
