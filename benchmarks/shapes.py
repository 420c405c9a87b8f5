"""The default method on generated shapes that nothing was tuned for."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import baseline
from benchmarks.harness import best_seconds, milliseconds, publish
from epitomize import Summarizer, Summary


def clusters(count: int, width: int, dtype: type = np.float32) -> np.ndarray:
    """Return points from 30 Gaussian clusters of unequal size, each column scaled to the range 0 to 1."""
    random = np.random.default_rng(width)
    centres = 2 * random.standard_normal((30, width), dtype=np.float32)
    rows = random.standard_normal((count, width), dtype=np.float32)
    rows += centres[random.choice(30, count, p=random.dirichlet(np.full(30, 0.5)))]
    return ((rows - rows.min(axis=0)) / np.ptp(rows, axis=0)).astype(dtype)


def shapes() -> Iterator[tuple[str, int, Callable[[], np.ndarray], bool]]:
    """Yield each shape's name, k, a maker of its rows, and whether they carry ids and payloads."""

    def by_distance() -> np.ndarray:
        rows = clusters(250_000, 16)
        return rows[np.argsort(np.linalg.norm(rows - rows.mean(axis=0), axis=1))]

    yield "250,000 × 2", 5, lambda: clusters(250_000, 2), False
    yield "250,000 × 2", 50, lambda: clusters(250_000, 2), False
    yield "250,000 × 16", 50, lambda: clusters(250_000, 16), False
    yield "250,000 × 16, float64", 50, lambda: clusters(250_000, 16, np.float64), False
    yield "250,000 × 16, ids and payloads", 50, lambda: clusters(250_000, 16), True
    yield "250,000 × 16, sorted", 50, by_distance, False
    yield "250,000 × 16, drifting", 50, lambda: (clusters(250_000, 16) + np.linspace(0, 1, 250_000)[:, None]) / 2, False
    yield "250,000 × 16, 90% copies", 50, lambda: clusters(250_000, 16)[_with_copies(250_000)], False
    yield "2,500,000 × 16", 50, lambda: clusters(2_500_000, 16), False
    yield "250,000 × 128", 200, lambda: clusters(250_000, 128), False
    yield "100,000 × 1,536", 20, lambda: clusters(100_000, 1536), False
    yield "250,000 × 1,536", 20, lambda: clusters(250_000, 1536), False
    yield "100,000 × 32", 500, lambda: clusters(100_000, 32), False
    yield "100,000 × 64", 2000, lambda: clusters(100_000, 64), False


def _with_copies(count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return np.where(random.random(count) < 0.9, random.integers(5, size=count), np.arange(count))


def summarize(rows: np.ndarray, k: int, extras: dict[str, Any], **settings: Any) -> Summary:
    """Stream the rows in and read the summary."""
    stream = Summarizer(k, **settings)
    stream.add(rows, **extras)
    return stream.summary()


def unscaled_gamma(summary: Summary) -> float:
    """Return a γ for the rows as they are that is about as wide as the one that a summary ended with."""
    return summary.gamma * float(np.mean(summary.scale**-2))


def measure(name: str, k: int, rows: np.ndarray, labelled: bool) -> list[str]:
    """Time one shape under default settings, and under the γ that those end with."""
    count = len(rows)
    extras = {"ids": [f"p{n}" for n in range(count)], "payloads": [{"n": n} for n in range(count)]} if labelled else {}
    results: dict[str, Any] = {}
    rounds = 3 if k * count <= 12_500_000 else 1
    (automatic,) = best_seconds(lambda: results.update(automatic=summarize(rows, k, extras)), rounds=rounds)
    gamma = unscaled_gamma(results["automatic"])
    fixed, greedy = best_seconds(
        lambda: results.update(fixed=summarize(rows, k, extras, gamma=gamma)),
        lambda: results.update(greedy=baseline.greedy(rows, k, gamma)),
        rounds=rounds,
    )
    quality = results["fixed"].value / baseline.value(rows[results["greedy"]], gamma)
    return [
        name,
        f"{k:,}",
        f"{quality:.3f}",
        milliseconds(fixed),
        f"{greedy / fixed:.1f}×",
        f"{automatic / fixed:.1f}×",
    ]


def two_threads() -> None:
    """Compare one stream on two threads with the same on one, under a fixed γ and under default settings."""
    table = []
    for count, width, k in (10**6, 2, 50), (10**6, 16, 50), (10**6, 128, 200), (4 * 10**6, 2, 50), (4 * 10**6, 16, 50):
        rows, cells = clusters(count, width), []
        for gamma in unscaled_gamma(summarize(rows, k, {})), None:
            alone, shared = (partial(summarize, rows, k, {"threads": each}, gamma=gamma) for each in (1, 2))
            assert alone().to_dict() == shared().to_dict()
            one, two = best_seconds(alone, shared, rounds=7 if width < 100 else 2)
            cells.append(f"{milliseconds(one)}, {milliseconds(two)}, **{one / two:.2f}×**")
        table.append([f"{count:,} × {width}", k, *cells])
    publish("two threads", ["rows", "k", "fixed γ: one thread, two", "default settings"], table)


def two_streams() -> None:
    """Compare two streams on two threads with one stream alone."""
    rows = clusters(2_000_000, 16)
    with ThreadPoolExecutor(2) as threads:
        one, two = best_seconds(
            lambda: summarize(rows, 50, {}), lambda: list(threads.map(lambda _: summarize(rows, 50, {}), range(2)))
        )
    rates = [f"{2 / one:.1f}", f"{4 / two:.1f}", f"{2 * one / two:.2f}×"]
    publish("two streams", ["one stream, million points/s", "two streams, together", "ratio"], [rates])


def main(largest_k: int = 2000) -> None:
    """Run every shape up to this k."""
    with threadpool_limits(1):
        for dtype in np.float32, np.float64:
            summarize(clusters(3000, 2, dtype), 5, {})
        table = [measure(name, k, make(), labelled) for name, k, make, labelled in shapes() if k <= largest_k]
        publish(
            "shapes", ["rows", "k", "f over greedy's", "time", "speed over NumPy greedy", "time with defaults"], table
        )
        two_threads()
        two_streams()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
