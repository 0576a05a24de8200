"""The `log` and `telemetry` blocks: what the gateway reports about itself."""

from typing import Annotated

import attrs

from jaeger_ai_gateway.config.fields import BaseUrl, Headers
from jaeger_ai_gateway.parsing.forms import one_of


@attrs.frozen(kw_only=True)
class Log:
    level: Annotated[str, one_of("debug", "info", "warning", "error")] = "info"
    format: Annotated[str, one_of("auto", "journald", "json", "console")] = "auto"


@attrs.frozen(kw_only=True)
class Telemetry:
    otlp_endpoint: BaseUrl = ""
    otlp_headers: Headers = attrs.field(factory=dict, repr=False)
    service_name: str = ""
    record_content: bool = False
