from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.sidecar.model.transcript import DROPPED, Transcript


def transcript_of(steps, context="earlier " * 500):
    transcript = Transcript("Be brief.", [context, "Why?"])
    for step, sizes in enumerate(steps):
        transcript.add_step({"role": "assistant"}, {f"{step}-{n}": "x" * size for n, size in enumerate(sizes)})
    return transcript


@given(st.lists(st.lists(st.integers(0, 40_000), min_size=1, max_size=3), max_size=5), st.integers(5000, 100_000))
def test_fits(steps, room):
    """It comes to fit, with every message still in its place and the question whole."""
    transcript = transcript_of(steps)
    before, size = [message.get("tool_call_id") for message in transcript.messages], transcript.size
    assert transcript.shrink_to(room) == (size > room)
    assert transcript.size <= room
    assert [message.get("tool_call_id") for message in transcript.messages] == before
    assert transcript.messages[1]["content"].endswith("Why?")


def test_order():
    """The oldest result goes first, then the other old ones, then the context, and last the end of the newest."""
    transcript = transcript_of([[4000]] * 3)

    def kept_after_a_cut():
        transcript.shrink_to(transcript.size - 1)
        asked, first, second, newest = (transcript.messages[at]["content"] for at in (1, 3, 5, 7))
        return [first != DROPPED, second != DROPPED, "earlier earlier" in asked, newest == "x" * 4000].count(True)

    assert kept_after_a_cut() == 3
    assert transcript.messages[3]["content"] == DROPPED
    assert [kept_after_a_cut(), kept_after_a_cut()] == [2, 1]
    assert transcript.messages[7]["content"] == "x" * 4000
    assert kept_after_a_cut() == 0
