"""What every method promises, under either objective."""

import signal

import numpy as np
import pytest

from epitomize import InvalidInputError, Summarizer, UnknownPointError, select
from epitomize.settings import GREEDY_METHODS
from tests.engine.truth import EVERY_STREAM, check_invariants, coverage, drifting, label, squared, streamed

EVERY_OFFLINE = [{"objective": name, "method": method} for name in ("logdet", "coverage") for method in GREEDY_METHODS]
RANDOM = np.random.default_rng(0)
AWKWARD = {
    "empty": np.empty((0, 2)),
    "single": np.ones((1, 2)),
    "all equal": np.full((300, 2), 7.0),
    "few distinct": RANDOM.integers(2, size=(300, 2)) * 1.0,
    "signed zeros": np.array([[0.0, 1], [-0.0, 1], [2, 2]]),
    "sorted": np.sort(RANDOM.normal(size=(300, 2)), axis=0),
    "grid": RANDOM.integers(4, size=(300, 2)) * 1.0,
    "huge": RANDOM.normal(size=(300, 2)) * 1e99,
    "tiny": RANDOM.normal(size=(300, 2)) * 1e-40,
    "glitch": np.insert(RANDOM.normal(size=(300, 2)), 150, 1e60, axis=0),
    "constant column": RANDOM.normal(size=(300, 2)) * [1, 0],
}
streams = pytest.mark.parametrize("settings", EVERY_STREAM, ids=label)
everything = pytest.mark.parametrize("settings", EVERY_STREAM + EVERY_OFFLINE, ids=label)
SMALL = {"block_size": 16, "sample_size": 64}


def variants(settings):
    fixed = {"scale": "none"} if "objective" in settings else {"gamma": 0.02, "alpha": 3}
    return [settings | extra for extra in ({}, fixed, {"scale": "unit"}, {"window_points": 250})]


@streams
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_streams(settings, name):
    rows = AWKWARD[name]
    stream = streamed(rows, 6, block_size=16, **settings)
    check_invariants(stream.summary(), stream.settings, rows)
    assert len(stream.summary()) == min(6, len(np.unique(rows, axis=0)))


@pytest.mark.parametrize("settings", EVERY_OFFLINE, ids=label)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_arrays(settings, name):
    rows = AWKWARD[name]
    summary = select(rows, 6, **settings)
    check_invariants(summary, Summarizer(6, objective=settings["objective"]).settings, rows)
    assert len(summary) == min(6, len(np.unique(rows, axis=0)))


@streams
def test_batching_reads_types_and_reloading_do_not_matter(settings):
    rows, random = drifting(700).astype(np.float32), np.random.default_rng(1)
    for variant in variants(settings):
        stream = Summarizer(6, **SMALL, **variant)
        for place, part in enumerate(np.split(rows, np.sort(random.integers(700, size=12)))):
            stream.add([part, part.astype(float), part.tolist(), np.asfortranarray(part)][place % 4])
            check_invariants(stream.summary(), stream.settings, rows)
            stream = Summarizer.from_bytes(stream.to_bytes()) if place % 2 else stream
        assert stream.summary().to_dict() == streamed(rows, 6, **SMALL, **variant).summary().to_dict()


@streams
def test_a_copy_and_its_original_go_their_own_ways(settings):
    rows = drifting(400)
    original = streamed(rows[:200], 6, **SMALL, **settings)
    twin = original.copy()
    original.add(rows[200:])
    twin.add(-rows[200:])
    for stream, rest in (original, rows[200:]), (twin, -rows[200:]):
        assert stream.to_bytes() == streamed(np.vstack([rows[:200], rest]), 6, **SMALL, **settings).to_bytes()


@streams
def test_rejected_input_changes_nothing(settings):
    stream = streamed(drifting(100), 3, **SMALL, **settings)
    before, rows = stream.to_bytes(), drifting(50)
    for bad in (
        {"X": np.vstack([rows, [0, np.nan, 0]])},
        {"X": rows[:, :2]},
        {"X": rows, "ids": [*range(49), 1.5]},
        {"X": rows, "payloads": [*range(49), object()]},
        {"X": rows, "times": [*range(49), "noon"]},
        {"X": rows, "pinned": [0, 1, 2, 3]},
        {"X": rows, "now": "today"},
    ):
        with pytest.raises(InvalidInputError):
            stream.add(**bad)
    assert stream.to_bytes() == before


@streams
def test_state_stays_within_its_stated_bound(settings):
    for variant in variants(settings):
        stream = streamed(drifting(12_000), 6, sample_size=64, **variant)
        assert stream.nbytes <= stream.settings.max_state_bytes(3)
        assert len(stream.held_indices()) <= stream.settings.max_state_bytes(3) / (8 * 3)


@everything
def test_shares_and_coverage_are_exact_while_the_sample_holds_everything(settings):
    rows = drifting(500)
    summary = select(rows, 7, **settings)
    owners = squared(rows / summary.scale, summary.vectors / summary.scale).argmin(axis=1)
    assert summary.shares == pytest.approx(np.bincount(owners) / 500)
    if settings.get("objective") == "coverage":
        assert summary.value == pytest.approx(coverage(summary.vectors / summary.scale, rows / summary.scale))
        assert summary.gamma is None


@everything
def test_ids_payloads_times_and_pins_follow_their_points(settings):
    rows = drifting(3000)
    extras = {"ids": [f"p{n}" for n in range(3000)], "payloads": [{"n": n} for n in range(3000)]}
    summary = select(rows, 7, times=np.arange(3000) + 0.5, pinned=[2900, 5], **extras, **settings)
    assert len(summary) == 7
    assert summary.indices[summary.pinned].tolist() == [5, 2900]
    assert summary.ids == [f"p{n}" for n in summary.indices]
    assert summary.payloads == [{"n": n} for n in summary.indices]
    assert np.array_equal(summary.times, summary.indices + 0.5)


@streams
def test_forgetting_refills_and_merging_goes_on(settings):
    rows = drifting(900)
    stream, other = (streamed(part, 6, **SMALL, **settings) for part in (rows[:300], rows[300:600]))
    gone = stream.summary().ids[1]
    stream.remove(gone)
    assert len(stream.summary()) == 6
    stream.merge(other)
    stream.add(rows[600:])
    check_invariants(stream.summary(), stream.settings, rows)
    assert (stream.seen, len(stream.summary())) == (900, 6)
    with pytest.raises(UnknownPointError):
        stream.pin(gone)


@everything
def test_a_flood_of_copies_neither_shortens_the_summary_nor_displaces_the_first_copy(settings):
    rows = np.zeros((30_000, 1))
    rows[20_000:20_005, 0] = 1, 2, 3, 4, 5
    summary = select(rows, 6, **settings)
    assert sorted(summary.vectors.ravel()) == [0, 1, 2, 3, 4, 5]
    if settings["method"] != "stochastic_greedy":
        assert sorted(select(np.tile(rows[20_000:20_003], (9, 1)), 3, **settings).ids) == [0, 1, 2]


@everything
@pytest.mark.parametrize("sentinel", [-3.4e38, 3.4e38, -(2.0**63)])
def test_a_common_sentinel_does_not_erase_its_column(settings, sentinel):
    rows = np.random.default_rng(0).normal(size=(2000, 1))
    rows[::100] = sentinel
    assert len(np.unique(select(rows, 10, **settings).vectors)) == 10


@pytest.mark.parametrize("settings", [*EVERY_STREAM, {"window_points": 5000}], ids=label)
def test_ctrl_c_during_an_add_changes_nothing(settings):
    rows = drifting(40_000)
    stream = streamed(rows[:3000], 40, **settings)
    whole = streamed(rows, 40, **settings).to_bytes()
    before, interrupted = stream.to_bytes(), 0
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        for _ in range(5):
            twin = stream.copy()
            try:
                signal.setitimer(signal.ITIMER_PROF, 0.002, 1)
                while True:
                    seen = twin.seen
                    twin.add(rows[3000:])
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_PROF, 0)
                interrupted += twin.seen == seen
            expected = stream.copy()
            for _ in range((twin.seen - 3000) // 37_000):
                expected.add(rows[3000:])
            assert twin.to_bytes() == expected.to_bytes()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert interrupted
    assert stream.to_bytes() == before
    stream.add(rows[3000:])
    assert stream.to_bytes() == whole
