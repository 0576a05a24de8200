"""Seeded traces of any size, with eight attributes a span and about one error in a hundred."""

import random

from tests.support.spans import otlp, span


def _parents(shape, count, rng):
    for number in range(2, count + 1):
        yield {"wide": 1, "deep": number - 1, "bushy": rng.randint(max(1, number // 6), max(1, number // 3))}[shape]


def shaped_spans(count, shape="bushy", seed=0, service="svc"):
    """Children lie within their parent. Most follow one another, and every fifth runs beside the one before."""
    rng = random.Random(seed)
    children = {number: [] for number in range(count + 1)}
    for number, parent in enumerate(_parents(shape, count, rng), 2):
        children[parent].append(number)
    length = {}
    for number in range(count, 0, -1):
        length[number] = rng.randint(2, 20) + sum(length[child] + 1 for child in children[number])
    spans, pending = [], [(1, None, 0)]
    while pending:
        number, parent, start = pending.pop()
        cursor = previous = start + 1
        for position, child in enumerate(children[number]):
            previous = previous if position % 5 == 4 else cursor
            pending.append((child, number, previous))
            cursor = max(cursor, previous + length[child] + 1)
        spans.append(_span(number, parent, start, length[number], service, rng))
    return spans


def _span(number, parent, start, length, service, rng):
    failed = number == 2 or rng.random() < 0.01
    attributes = {
        "http.request.method": rng.choice(["GET", "POST"]),
        "http.response.status_code": 500 if failed else 200,
        "url.full": f"http://inventory/items/{rng.randrange(10**6)}?page={rng.randrange(9)}",
        "server.address": f"host-{rng.randrange(20)}",
        "server.port": 8080,
        "user.id": f"user-{rng.randrange(5000)}",
        "cache.hit": rng.random() < 0.5,
        "thread.name": f"worker-{rng.randrange(32)}",
    }
    return span(
        number,
        parent,
        start / 100,
        (start + length) / 100,
        service=f"{service}-{rng.randrange(12) if parent else 0}",
        name=f"operation-{rng.randrange(40) if parent else 0}",
        kind=rng.choice(["client", "server", "internal"]),
        attributes=attributes,
        error="upstream failed" if failed else None,
    )


def shaped_trace(count, shape="bushy", seed=0, service="svc", **options):
    return otlp(shaped_spans(count, shape, seed, service), **options)


def skewed_trace(count, seed=0):
    """Each service's clock is off by up to half a millisecond, so that many spans lie outside their parents."""
    spans = shaped_spans(count, seed=seed)
    for each in spans:
        offset = random.Random(each["service"]).uniform(-0.5, 0.5)
        each["start"] += offset
        each["end"] += offset
    return otlp(spans)
