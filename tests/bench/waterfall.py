"""What scrolling the console's waterfall costs, by the size of the trace: `python -m tests.bench.waterfall`.

It reports the processor time of the page's main thread for each frame, not the time on the clock.
"""

import statistics
import tempfile
from pathlib import Path

from tests.support.browser import run_chromium, staged
from tests.support.gateway import gateway_process
from tests.support.spans import otlp, span, write_traces

_SIZES = (200, 10_000, 100_000)
_ROUNDS, _FRAMES = 5, 100
# Ten new rows a frame, back and forth, so that the smallest trace does the same work.
_SCROLL = """async (tree, frames) => {
    tree.scrollTop = tree.scrollHeight / 2 - 1400;
    for (let frame = 0; frame < frames; frame++) {
        tree.scrollTop += frame % 20 < 10 ? 280 : -280;
        await new Promise(requestAnimationFrame);
    }
}"""


def _trace(size):
    children = (span(number, 1, number, number + 0.5, service=f"s{number % 7}") for number in range(2, size + 1))
    return otlp([span(1, end=size + 1), *children], f"{size:032}")


def _milliseconds_per_frame(page):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def thread_seconds():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    rounds = []
    for _ in range(_ROUNDS):
        before = thread_seconds()
        page.get_by_role("tree").evaluate(_SCROLL, _FRAMES)
        rounds.append((thread_seconds() - before) * 1000 / _FRAMES)
    return statistics.median(rounds)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        gateway_process(traces=[write_traces(Path(folder, "traces.jsonl"), *map(_trace, _SIZES))]) as gateway,
        run_chromium() as chromium,
        staged(chromium) as stage,
    ):
        costs = [_milliseconds_per_frame(stage.console(gateway, f"?trace={size}")) for size in _SIZES]
    for size, cost in zip(_SIZES, costs, strict=True):
        print(f"{size:>7,} spans: {cost:.1f} ms a frame, {cost / costs[0]:.2f} times the smallest")


if __name__ == "__main__":
    main()
