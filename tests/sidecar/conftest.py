import pytest

from tests.support.spans import otlp, span, write_traces


@pytest.fixture
def traces(tmp_path):
    """The `traces` setting for one small trace, with the id ab."""
    spans = [span(1, service="till"), span(2, 1, 10, 90, service="ledger")]
    return [write_traces(tmp_path / "traces.json", otlp(spans, "ab".zfill(32)))]
