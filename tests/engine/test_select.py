"""What only `select` does: relevance, kernels and known rows, and how it refuses settings."""

import tracemalloc

import numpy as np
import pytest

from epitomize import InvalidInputError, NumericalError, Summarizer, select, selection
from tests.engine.truth import drifting, logdet, squared, streamed

RANDOM = np.random.default_rng(0)
TOPICS = RANDOM.integers(10, size=200)
HITS = RANDOM.normal(size=(10, 16))[TOPICS] + 0.1 * RANDOM.normal(size=(200, 16))
SCORES = RANDOM.random(200) * 0.3 + (TOPICS == 0) * 0.3


@pytest.mark.parametrize("scores", [100 * SCORES, SCORES - 5, (1 + SCORES) / 2, 1e308 * SCORES, list(SCORES)])
def test_u9_the_units_of_relevance_do_not_matter(scores):
    picks = select(HITS, 10, relevance=scores, diversity=0.5).indices
    assert picks.tolist() == select(HITS, 10, relevance=SCORES).indices.tolist()
    assert picks[0] == SCORES.argmax()


def test_u9_diversity_runs_from_the_top_k_to_variety():
    top, middle, varied = (select(HITS, 10, relevance=SCORES, diversity=each) for each in (0, 0.5, 1))
    assert top.indices.tolist() == np.argsort(-SCORES)[:10].tolist()
    assert (
        len(set(TOPICS[top.indices])) == 1 < len(set(TOPICS[middle.indices])) <= len(set(TOPICS[varied.indices])) == 10
    )
    assert SCORES[top.indices].sum() > SCORES[middle.indices].sum() > SCORES[varied.indices].sum()
    assert varied.indices[0] == SCORES.argmax()
    assert middle.value == pytest.approx(logdet(middle.vectors / middle.scale, middle.gamma))
    assert middle.shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("count", [41, 203, 450])
@pytest.mark.parametrize("scale", ["range", "none", "unit"])
def test_relevance_follows_the_plain_rule_and_takes_no_copy(scale, count):
    random = np.random.default_rng(count)
    rows, scores = (random.normal(size=(count, 37)) * np.arange(1, 38) + 3).astype(np.float32), random.random(count)
    rows[1::2], scores[1::2] = rows[:-1:2] * (4 if scale == "unit" else 1), scores[:-1:2] - 1e-6
    summary = select(rows, 12, relevance=scores, scale=scale)
    assert select(rows.astype(float), 12, relevance=scores, scale=scale).indices.tolist() == summary.indices.tolist()
    assert (select(rows, count, relevance=scores, scale=scale).indices % 2).tolist() == [0] * ((count + 1) // 2)

    ordered, ignored = np.sort(rows.astype(float), axis=0), count // 100
    np.testing.assert_allclose(summary.scale, ordered[-1 - ignored] - ordered[ignored] if scale == "range" else 1)
    points = rows / (np.linalg.norm(rows.astype(float), axis=1, keepdims=True) if scale == "unit" else summary.scale)
    picks, merit = [scores.argmax()], (scores - scores.min()) / np.ptp(scores)
    while len(picks) < 12:
        others = np.setdiff1d(np.arange(0, count, 2), picks)
        gains = np.array([logdet(points[[*picks, row]], summary.gamma) for row in others])
        picks.append(others[np.argmax(merit[others] + 2 * gains / np.log(2 / 1.5))])
    assert summary.indices.tolist() == picks
    assert summary.value == pytest.approx(logdet(points[picks], summary.gamma))


def test_relevance_keeps_pins_first_and_skips_copies():
    summary = select([[0], [0], [1], [2]], 4, relevance=[4, 3, 2, 1], diversity=0, pinned=[3])
    assert (summary.indices.tolist(), summary.pinned.tolist()) == ([3, 0, 2], [True, False, False])


def rbf(left, right):
    return np.exp(-0.05 * squared(left, right))


def test_a_precomputed_or_callable_kernel_gives_the_built_in_result():
    built_in = select(HITS, 8, gamma=0.05, alpha=2)
    for summary in select(rbf(HITS, HITS), 8, kernel="precomputed", alpha=2), select(HITS, 8, kernel=rbf, alpha=2):
        assert summary.ids == built_in.ids
        assert summary.gains == pytest.approx(built_in.gains)
        assert summary.shares == pytest.approx(built_in.shares)


def test_a_kernel_of_low_rank_and_uneven_diagonal():
    matrix = HITS[:, :3] @ HITS[:, :3].T
    summary = select(matrix, 6, kernel="precomputed")
    assert summary.indices[0] == matrix.diagonal().argmax()
    assert summary.value == pytest.approx(
        np.linalg.slogdet(np.eye(6) + matrix[np.ix_(summary.ids, summary.ids)])[1] / 2
    )


@pytest.mark.parametrize(
    "matrix",
    [np.tanh([[1, 2], [2, 4]]), squared(HITS, HITS), -np.eye(2), [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]],
)
def test_an_indefinite_kernel_is_refused(matrix):
    with pytest.raises(NumericalError, match="not positive semidefinite"):
        select(matrix, 3, kernel="precomputed")


@pytest.mark.parametrize("method", ["swap", "greedy", "stochastic_greedy", "buffered_greedy"])
def test_known_rows_take_no_slots_and_are_complemented(method):
    known = HITS[TOPICS < 6]
    summary = select(HITS, 4, method, objective="coverage", scale="none", known=known)
    assert sorted(TOPICS[summary.indices]) == [6, 7, 8, 9]
    before, after = (squared(HITS, rows).min(axis=1).mean() for rows in (known, np.vstack([known, summary.vectors])))
    assert summary.value == pytest.approx((before - after) / (2 * HITS.var(axis=0).sum()))


@pytest.mark.parametrize("method", ["swap", "greedy", "reservoir"])
def test_a_known_row_is_never_picked_again(method):
    assert sorted(select(HITS, 5, method, objective="coverage", known=HITS[2:]).ids) == [0, 1]


def test_reading_with_known_rows_leaves_the_stream_alone():
    stream = streamed(HITS, 4, objective="coverage")
    plain = stream.summary().ids
    assert stream.summary(known=HITS[plain]).ids != plain
    assert stream.summary().ids == plain


def test_a_prefix_has_its_own_shares_and_value():
    stream = streamed(HITS, 10)
    whole, prefix = stream.summary(), stream.summary(k=3)
    assert prefix.ids == whole.ids[:3]
    assert prefix.value == pytest.approx(whole.gains[:3].sum())
    assert prefix.shares.sum() == pytest.approx(1)


def test_shares_are_estimated_beyond_the_sample_and_a_rare_point_counts_itself():
    rows = np.append(np.random.default_rng(0).choice([0.0, 1.0], 99_999, p=[0.8, 0.2]), 50)[:, None]
    summary = select(rows, 3, "swap", gamma=1)
    shares = dict(zip(summary.vectors.ravel(), summary.shares, strict=True))
    assert shares == {0: pytest.approx(0.8, abs=0.04), 1: pytest.approx(0.2, abs=0.04), 50: pytest.approx(1e-5)}


def test_the_default_is_greedy_until_that_would_not_fit(monkeypatch):
    rows = drifting(5000)
    assert select(rows, 9).ids == select(rows, 9, "greedy").ids != select(rows, 9, "swap").ids
    monkeypatch.setattr(selection, "_GREEDY_BYTES", 1000)
    assert select(rows, 9).ids == select(rows, 9, "swap").ids


@pytest.mark.parametrize("objective", ["logdet", "coverage"])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_a_memory_map_is_read_in_blocks(tmp_path, objective, dtype):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", dtype, (2_000_000, 16))
    rows[:] = np.random.default_rng(0).integers(100, size=rows.shape, dtype=np.int16)
    streamed(rows[:3000], 5, objective=objective)
    tracemalloc.start()
    stream = streamed(rows, 5, objective=objective)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stream.seen == len(rows)
    assert peak < rows.nbytes / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"method": "swapp"},
            "one of swap, buffered_greedy, sieve, sieve\\+\\+, three_sieves, salsa, reservoir, greedy",
        ),
        ({"objective": "typical"}, "one of logdet, coverage"),
        ({"gama": 1}, "got 'gama'"),
        ({"scale": "std"}, "one of range, none, unit"),
        ({"gamma": 0}, "gamma must be a number from"),
        ({"gamma": float("nan")}, "gamma must be a number from"),
        ({"objective": "coverage", "gamma": 1}, "gamma does not apply to objective coverage"),
        ({"objective": "coverage", "alpha": 1}, "alpha does not apply to objective coverage"),
        (
            {"objective": "coverage", "method": "sieve"},
            "for objective coverage.*one of swap, buffered_greedy, reservoir",
        ),
        ({"epsilon": 0.1}, "epsilon does not apply to method greedy; it applies to sieve"),
        ({"method": "greedy", "window_points": 5}, "window_points does not apply to method greedy"),
        ({"window_points": 5, "window_seconds": 5}, "not both"),
        ({"known": HITS}, "known does not apply to objective logdet"),
        ({"objective": "coverage", "known": HITS[:, :3]}, "known: row 0 has 3 values"),
        ({"objective": "coverage", "known": np.zeros((100_001, 16), bool)}, "known: .* 0 to 100,000"),
        ({"diversity": 0.5}, "only with relevance"),
        ({"relevance": SCORES, "diversity": 2}, "diversity must be a number from 0 to 1"),
        ({"relevance": SCORES[:5]}, "one score for each row"),
        ({"relevance": SCORES * np.inf}, "relevance of row 0"),
        ({"relevance": SCORES, "method": "swap"}, "with relevance.*one of greedy"),
        ({"relevance": SCORES, "objective": "coverage"}, "with relevance.*one of logdet"),
        ({"kernel": "rbf"}, '"precomputed" or a function'),
        ({"kernel": "precomputed"}, "must be square"),
        ({"kernel": rbf, "gamma": 1}, "gamma does not apply with kernel"),
        ({"kernel": lambda left, right: 1.0}, "one for each pair of rows"),
        ({"pinned": [200]}, "a pinned row must be an integer from 0 to 199"),
        ({"pinned": [0, 1, 2, 3]}, "4 pins, but k is 3"),
    ],
)
def test_refusals_name_the_choices(options, message):
    with pytest.raises(InvalidInputError, match=message):
        select(HITS, 3, **options)


def test_an_asymmetric_kernel_and_an_offline_method_on_a_stream_are_refused():
    with pytest.raises(InvalidInputError, match="symmetric, but is not at row 0, column 1"):
        select([[1, 0.5], [0.2, 1]], 2, kernel="precomputed")
    with pytest.raises(InvalidInputError, match="reservoir; got 'greedy'"):
        Summarizer(method="greedy")


@pytest.mark.parametrize("method", ["swap", "greedy"])
def test_coverage_sees_inside_tight_clusters_that_lie_far_apart(method):
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    rows[800:] += 1e5
    summary = select(rows, 40, method, objective="coverage")
    assert squared(rows, summary.vectors).min(axis=1).mean() < 0.22
