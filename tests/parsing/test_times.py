import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.times import LATEST_US, format_instant, now_us, parse_duration, parse_instant


@pytest.mark.parametrize(
    ("text", "microseconds"),
    [
        ("250ms", 250_000),
        ("1.5s", 1_500_000),
        ("1h30m", 5400 * 10**6),
        ("7d", 604_800 * 10**6),
        ("2 S", 2 * 10**6),
        ("0", 0),
    ],
)
def test_durations(text, microseconds):
    """Durations are read as Go writes them, with days added."""
    assert parse_duration(text) == microseconds


@pytest.mark.parametrize("text", ["-1s", "5", "", "1y", "1e9s", "9" * 15 + "d"])
def test_bad_durations(text):
    """A duration with a sign, or without a known unit, is refused with a valid form."""
    with pytest.raises(InvalidInput, match="250ms"):
        parse_duration(text)


def test_relative_times():
    """A relative time counts back from now."""
    before = now_us()
    assert before <= parse_instant("-1h30m") + 5400 * 10**6 <= now_us()


def test_zones():
    """An offset is applied, and a time without one is refused rather than guessed."""
    assert parse_instant("1970-01-01T02:00:01+02:00") == parse_instant("1970-01-01t00:00:01.000000000z") == 10**6
    with pytest.raises(InvalidInput, match="time zone"):
        parse_instant("2026-01-02T15:04:05")


@given(st.integers(0, LATEST_US))
def test_round_trip(instant):
    """A time in a result can be given back as an argument."""
    assert parse_instant(format_instant(instant)) == instant
