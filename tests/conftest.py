import hypothesis
import pytest
import structlog

from tests.support.jaeger import run_jaeger

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def jaeger():
    """One real Jaeger for all tests, so give services names of their own."""
    with run_jaeger() as running:
        yield running


@pytest.fixture
def logs():
    """The log entries of a gateway in this process, as dicts."""
    with structlog.testing.capture_logs() as entries:
        yield entries
