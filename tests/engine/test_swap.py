"""The default method: its line of waiting points, and the threads that share a stream."""

import threading

import numpy as np
import pytest

from epitomize import Batch, InvalidInputError, Settings, Summarizer, select
from epitomize.metric import Metric
from epitomize.streaming import swap
from tests.engine.truth import drifting, logdet, squared, streamed


def plain_swap(rows, k, gamma, alpha, block):
    """The rule in the docs, with a determinant from scratch for every choice. The first k rows are the start."""
    members, line = list(range(k)), []
    least_gain = 0.5 * np.log1p(1e-3 * min(1, (2 * alpha / (1 + alpha)) ** 2))

    def best(row):
        trials = [rows[[*members[:slot], row, *members[slot + 1 :]]] for slot in range(k)]
        values = [logdet(trial, gamma, alpha) for trial in trials]
        return np.argmax(values) if max(values) > logdet(rows[members], gamma, alpha) + least_gain else None

    for start in range(k, len(rows), block):
        fresh = [row for row in range(start, start + block) if row == start or (rows[row] != rows[row - 1]).any()]
        line += [row for row in fresh if best(row) is not None]
        if len(line) >= k // 3 or start + block == len(rows):
            for row in line:
                if squared(rows[[row]], rows[members]).min() > 0 and (slot := best(row)) is not None:
                    members[slot] = row
            line = []
    return members


@pytest.mark.parametrize(("alpha", "block", "width"), [(1, 4, 2), (1, 60, 3), (0.01, 10, 40), (1e4, 20, 3)])
def test_swap_takes_the_rows_of_the_plain_rule(alpha, block, width):
    k, gamma, random = 12, 0.2 / width, np.random.default_rng(block)
    rows = random.normal(size=(k + 420, width)) * np.linspace(1, 3, k + 420)[:, None]
    copies = k + random.permutation(420)[:120]
    rows[copies] = rows[copies - random.integers(1, 6, size=120)]
    settings = Settings.of(k=k, gamma=gamma, alpha=alpha)
    arrivals = Batch.of(rows).arrivals(0)
    selector = swap.Swap(settings, Metric.unscaled(settings, width)).feed(arrivals.take(np.arange(k)))
    selector.offer(arrivals[k:], block)
    selector.finish()

    expected = plain_swap(rows, k, gamma, alpha, block)
    assert min(expected) >= k
    assert sorted(selector.picks().indices) == sorted(expected)
    assert selector.state.value == pytest.approx(logdet(rows[expected], gamma, alpha), rel=1e-9)


def with_a_point_in_line(**settings):
    """Whole blocks, so that nothing is buffered, of which the last holds only copies and one far point."""
    rows = np.random.default_rng(0).random((2048, 2))
    stream = streamed(rows, 30, sample_size=8, **settings)
    last = np.tile(rows.mean(axis=0), (1024, 1))
    last[500] = 1.2
    stream.add(last, ids=[None] * 500 + ["far"] + [None] * 523, payloads=[None] * 500 + ["secret"] + [None] * 523)
    assert "far" in stream._panes.sketches[0].swap.line().ids
    return stream


@pytest.mark.parametrize("settings", [{"gamma": 20}, {}])
def test_a_point_in_line_is_read_saved_merged_and_forgotten_like_any_other(settings):
    stream = with_a_point_in_line(**settings)
    saved = stream.to_bytes()
    assert "far" in stream.summary().ids
    assert stream.to_bytes() == saved
    assert Summarizer.from_bytes(saved).summary().to_dict() == stream.summary().to_dict()
    assert 2548 in stream.held_indices()

    merged = Summarizer(30, sample_size=8, **settings)
    merged.merge(stream)
    assert "far" in merged.summary().ids

    stream.remove("far")
    assert b"secret" in saved
    assert b"secret" not in stream.to_bytes()


def test_a_read_tunes_again_if_the_line_takes_the_score_out_of_its_band():
    # Nine far points are one too few to fill the line.
    random = np.random.default_rng(0)
    stream = streamed(random.random((2048, 2)), 30, scale="none")
    while len(stream._panes.sketches[0].swap.line()):
        stream.add(random.random((1024, 2)))
    before, last = stream.summary().gamma, np.tile(stream.summary().vectors.mean(axis=0), (1024, 1))
    last[:9] = 100 * random.normal(size=(9, 2))
    stream.add(last)
    summary = stream.summary()
    assert len(stream._panes.sketches[0].swap.line()) == 9
    assert summary.gamma < before
    assert 0.75 <= summary.value / (15 * np.log(2)) <= 0.9


def awkward(name):
    random = np.random.default_rng(0)
    rows = random.standard_t(4, size=(150_001, 5))
    if name == "bursts":
        return np.repeat(rows, random.geometric(0.02, size=len(rows)), axis=0)[: len(rows)]
    return drifting(len(rows), width=5) if name == "drifting" else rows.astype(np.float32)


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("name", ["heavy tails", "bursts", "drifting"])
@pytest.mark.parametrize(
    "settings",
    [{"gamma": 0.01}, {}, {"block_size": 100}, {"scale": "unit"}, {"window_points": 120_000}, {"k": 2}],
    ids=str,
)
def test_threads_cannot_change_a_result(settings, name, threads, monkeypatch):
    rows, scouted, scout_ahead = awkward(name), [], swap.scout_ahead
    monkeypatch.setattr(swap, "_SCOUTED_PRODUCTS", 1)
    monkeypatch.setattr(swap, "scout_ahead", lambda *given: scouted.append(scout_ahead(*given)) or scouted[-1])
    alone, shared = (Summarizer(**{"k": 40} | settings) for _ in range(2))
    alone.add(rows, ids=-np.arange(len(rows)))
    assert not scouted
    shared.add(rows, ids=-np.arange(len(rows)), threads=threads)
    assert name == "drifting" or any(rows_judged for rows_judged, _ in scouted)
    assert shared.to_bytes() == alone.to_bytes()


def test_select_takes_threads_and_leaves_none_running():
    rows, running = awkward("heavy tails"), threading.active_count()
    assert select(rows, 50, "swap", threads=2).to_dict() == select(rows, 50, "swap").to_dict()
    assert threading.active_count() == running


def test_threads_find_a_bad_value_anywhere_and_add_nothing():
    stream = Summarizer(3)
    for row in 0, 700_000, 1_299_999:
        rows = np.zeros((1_300_000, 2), np.float32)
        rows[row, 1] = np.nan
        with pytest.raises(InvalidInputError, match=f"row {row}, column 1"):
            stream.add(rows, threads=2)
    assert stream.seen == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "swap", "threads": 0}, "threads must be"),
        ({"method": "swap", "threads": 1.5}, "threads must be"),
        ({"threads": 2}, "threads applies only"),
        ({"method": "sieve", "threads": 2}, "threads applies only"),
        ({"method": "swap", "objective": "coverage", "threads": 2}, "threads applies only"),
    ],
)
def test_threads_are_refused_where_they_would_be_ignored(options, message):
    with pytest.raises(InvalidInputError, match=message):
        select([[0], [1]], 1, **options)
