import time

import numpy as np
import pytest

from epitomize import select
from tests.server.helpers import drifting, ok, refused

ROWS = drifting(200)
RELEVANCE = np.random.default_rng(1).random(200)


@pytest.fixture
def post(sqlite_service):
    return lambda **body: sqlite_service.http.post("/v1/select", json=body)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "sieve++", "gamma": 0.01},
        {"pinned": [3, 7]},
        {"objective": "coverage", "known": ROWS[:20].tolist()},
        {"relevance": RELEVANCE.tolist(), "diversity": 0.3},
    ],
    ids=lambda options: "-".join(options),
)
def test_it_gives_the_library_s_summary(post, options):
    assert ok(post(vectors=ROWS.tolist(), k=5, **options)) == select(ROWS, k=5, **options).to_dict()


def test_points_bring_their_ids_and_pins(post):
    points = [{"vector": [x], "id": f"at {x}", "pinned": x == 0.5} for x in (0, 0.5, 1.5, 4)]
    summary = ok(post(points=points, k=3, gamma=1))
    assert [exemplar["id"] for exemplar in summary["exemplars"]] == ["at 0.5", "at 4", "at 1.5"]
    assert summary["value"] == pytest.approx(1.022511, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "best"}, "sieve++"),
        ({"method": ["greedy"]}, "method"),
        ({"kernel": "precomputed"}, "kernel"),
        ({"cancel": 1, "method": "annealing"}, "cancel"),
        ({"method": "annealing", "max_seconds": 60}, "/v1/optimize"),
        ({"max_evaluations": 5}, "max_evaluations"),
        ({"pinned": [2]}, "pinned"),
        ({"relevance": [1]}, "one score for each row"),
        ({"relevance": [1, True]}, "row 1"),
        ({"known": [[0]]}, "coverage"),
        ({"objective": "coverage", "known": [[0], ["1"]]}, "row 1"),
        ({"points": [{"vector": [0]}]}, "points alone"),
    ],
)
def test_a_bad_request_is_told_its_cause(post, options, cause):
    assert cause in refused(post(vectors=[[0], [1]], **options), 422, "invalid_input")


@pytest.mark.parametrize(
    "options",
    [
        {"k": 4096},
        {"k": 300, "method": "sieve", "epsilon": 0.01},
        {"objective": "coverage", "sample_size": 10**6},
        {"k": 400, "relevance": [0] * 200_000},
    ],
    ids=lambda options: "-".join(options),
)
def test_too_much_work_is_refused_before_it_starts(post, options):
    started = time.monotonic()
    refused(post(vectors=[[row] for row in range(200_000)], **options), 413, "too_large")
    assert time.monotonic() - started < 10
