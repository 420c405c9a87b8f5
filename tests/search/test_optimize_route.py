import pickle
import signal

import numpy as np
import pytest

from benchmarks import baseline
from epitomize import Summarizer, select
from epitomize.search import FourPeaks, optimize
from epitomize.settings import SEARCH_METHODS
from epitomize_server import limits
from epitomize_server.jobs.control import ThreadControl
from epitomize_server.optimizing import BatchSearch, ProblemSearch, StreamSearch
from tests.servers import Server, wait_until

X = np.random.default_rng(0).normal(size=(300, 2))
PEAKS = {"name": "four_peaks", "length": 20}
ENDLESS = {"method": "annealing", "problem": PEAKS, "max_seconds": 20}


@pytest.fixture
def http(sqlite_service):
    return sqlite_service.http


def result_of(http, **body):
    reply = http.post("/v1/optimize", json=body)
    assert (reply.status_code, reply.json().get("status")) == (200, "done"), reply.text
    return reply.json()["result"]


def fill(http, name, **settings):
    http.put(f"/v1/streams/{name}", json={"k": 10, "gamma": 0.5, "method": "sieve"} | settings).raise_for_status()
    http.post(f"/v1/streams/{name}/points", json=X.tolist()).raise_for_status()
    return http.get(f"/v1/streams/{name}/summary").json()


@pytest.mark.parametrize("method", SEARCH_METHODS)
def test_vectors_and_problems_give_the_librarys_result(http, method):
    options = {"method": method, "seed": 4, "max_evaluations": 3000}
    assert result_of(http, problem=PEAKS, **options) == optimize(FourPeaks(20), **options).to_dict()
    assert result_of(http, vectors=X.tolist(), k=6, **options) == select(X, k=6, **options).to_dict()


def test_the_other_problems(http):
    knapsack = {"name": "knapsack", "weights": [3, 2, 2], "values": [4, 3, 3], "capacity": 4}
    assert result_of(http, method="random_restart", problem=knapsack)["state"] == [0, 1, 1]
    triangle = {"name": "max_k_color", "edges": [[0, 1], [1, 2], [0, 2]], "colors": 2}
    assert result_of(http, method="hill_climbing", problem=triangle)["value"] == 2


def test_points_keep_their_ids_payloads_and_pins(http):
    points = [{"vector": [x], "id": f"p{x}", "payload": {"x": x}, "pinned": x == 1} for x in range(9)]
    first, second = result_of(http, method="annealing", points=points, k=2, gamma=0.01)["exemplars"]
    assert (first["id"], second["id"], second["payload"]) == ("p1", "p8", {"x": 8})


def test_pinned_and_known_rows(http):
    options = {"method": "hill_climbing", "k": 4, "objective": "coverage", "pinned": [5], "known": X[:3].tolist()}
    assert result_of(http, vectors=X.tolist(), **options) == select(X, **options).to_dict()


def test_a_stream_changes_only_when_asked(service, name):
    http = service.http
    before = fill(http, name)
    result = result_of(http, method="annealing", stream=name)
    assert result["value"] > max(result["greedy_value"], before["value"])
    assert (result["stream_value"], result["applied"]) == (before["value"], False)
    assert http.get(f"/v1/streams/{name}/summary").json() == before

    start = [exemplar["index"] for exemplar in result["exemplars"]]
    adoption = {"method": "hill_climbing", "stream": name, "start": start, "max_evaluations": 0, "apply": True}
    assert result_of(http, **adoption)["applied"]
    after = http.get(f"/v1/streams/{name}/summary").json()
    assert after["value"] == pytest.approx(baseline.value([each["vector"] for each in after["exemplars"]], 0.5))
    assert after["value"] >= result["value"] - 1e-9
    assert not result_of(http, **adoption)["applied"]


def test_applying_keeps_what_arrived_meanwhile_and_not_what_was_forgotten(http, name):
    fill(http, name, method="reservoir")  # A random set leaves the search room to win.
    outermost = int(np.linalg.norm(X, axis=1).argmax())
    ahead = [http.post("/v1/optimize?wait=0", json=ENDLESS).headers["location"] for _ in range(limits.JOB_THREADS)]
    body = {"method": "annealing", "stream": name, "apply": True}
    job = http.post("/v1/optimize?wait=0", json=body).headers["location"]
    http.post(f"/v1/streams/{name}/points", json={"vector": [50, 50], "id": "new"}).raise_for_status()
    http.delete(f"/v1/streams/{name}/points/{outermost}").raise_for_status()
    assert http.get(job).json()["status"] == "running"
    for other in ahead:
        http.delete(other)
    result = http.get(job, params={"wait": 30}).json()["result"]
    assert result["applied"]
    assert outermost in [exemplar["id"] for exemplar in result["exemplars"]]
    after = http.get(f"/v1/streams/{name}/summary").json()
    ids = [exemplar["id"] for exemplar in after["exemplars"]]
    assert (after["seen"], "new" in ids, outermost in ids) == (301, True, False)


@pytest.mark.parametrize("objective", ["logdet", "coverage"])
def test_an_empty_stream_gives_an_empty_result_and_an_absent_one_404(http, name, objective):
    assert http.post("/v1/optimize", json={"method": "mimic", "stream": name}).status_code == 404
    http.put(f"/v1/streams/{name}", json={"objective": objective})
    result = result_of(http, method="mimic", stream=name, apply=True)
    assert (result["exemplars"], result["applied"]) == ([], False)


def test_any_replica_shows_progress_and_cancels_and_nothing_is_applied(service, replica, name):
    before = fill(service.http, name)
    body = {"method": "annealing", "stream": name, "apply": True, "max_seconds": 20}
    reply = service.http.post("/v1/optimize?wait=0.05", json=body)
    job = reply.headers["location"]
    assert (reply.status_code, job) == (202, f"/v1/jobs/{reply.json()['id']}")
    assert wait_until(lambda: replica.http.get(job).json()["progress"]) < 1
    cancelled = replica.http.delete(job).json()
    assert (cancelled["status"], cancelled["result"], cancelled["error"]) == ("cancelled", None, None)
    assert service.http.get(job).json() == service.http.delete(job).json() == cancelled
    assert service.http.get(f"/v1/streams/{name}/summary").json() == before


def test_a_full_queue_gives_503_while_ingest_goes_on_and_frees_up_on_cancelling(http, name):
    replies = [http.post("/v1/optimize?wait=0", json=ENDLESS) for _ in range(limits.JOBS_UNENDED + 1)]
    try:
        assert (replies[-1].status_code, "retry-after" in replies[-1].headers) == (503, True)
        assert http.post(f"/v1/streams/{name}/points", json=[[1]]).json()["seen"] == 1
    finally:
        for reply in replies:
            if reply.status_code == 202:
                http.delete(reply.headers["location"])
    quick = {"method": "hill_climbing", "problem": PEAKS}
    assert wait_until(lambda: http.post("/v1/optimize?wait=10", json=quick).json().get("status"), 10) == "done"


def test_a_job_whose_server_was_killed_fails(sqlite_service, tmp_path):
    with Server(tmp_path, sqlite_service.store) as doomed:
        job = doomed.http.post("/v1/optimize?wait=0", json=ENDLESS).headers["location"]
        doomed.stop(signal.SIGKILL)
    ended = sqlite_service.http.get(job, params={"wait": limits.JOB_PULSE_SECONDS + 5}).json()
    assert (ended["status"], ended["error"]["code"]) == ("failed", "unavailable")


def test_an_unknown_job_is_404(http):
    assert http.get("/v1/jobs/0a1b").status_code == http.delete("/v1/jobs/0a1b").status_code == 404


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"method": None, "problem": PEAKS}, "method must be one of hill_climbing"),
        ({"method": "greedy", "vectors": [[0]]}, "method must be one of hill_climbing"),
        ({}, "exactly one of stream, vectors, points, problem"),
        ({"problem": PEAKS, "vectors": [[0]]}, "exactly one of"),
        ({"problem": "os.system"}, "problem must be an object"),
        ({"problem": {"name": "queens"}}, "one of four_peaks, knapsack, max_k_color"),
        ({"problem": PEAKS | {"fitness": "lambda x: 0"}}, "a field of problem four_peaks"),
        ({"problem": {"name": "knapsack"}}, "weights"),
        ({"problem": {"name": "knapsack", "weights": [[1], 2], "values": [1, 1], "capacity": 1}}, "weights[0]"),
        ({"problem": {"name": "max_k_color", "edges": [[0, "1"]], "colors": 2}}, "edges"),
        ({"problem": PEAKS | {"length": 10**9}}, "length"),
        ({"problem": PEAKS | {"length": 10**5}, "method": "mimic"}, "mimic cannot fit"),
        ({"problem": PEAKS, "k": 3}, "a field beside problem"),
        ({"problem": PEAKS, "apply": True}, "a field beside problem"),
        ({"problem": PEAKS, "max_seconds": 301}, "max_seconds must be a number from 0 to 300"),
        ({"problem": PEAKS, "max_evaluations": 10**11}, "max_evaluations"),
        ({"problem": PEAKS, "method": "random_restart", "restarts": 10**8}, "restarts"),
        ({"problem": PEAKS, "method": "genetic", "population": 10**7}, "population"),
        ({"problem": PEAKS, "temperature": "hot"}, "temperature"),
        ({"vectors": [[0], [1, 2]]}, "row 1"),
        ({"vectors": [[0]], "k": 0}, "k must be"),
        ({"vectors": [[0]], "cancel": 1}, "'cancel'"),
        ({"vectors": [[0]], "start": [1]}, "start"),
        ({"vectors": [[0]], "known": [[1]]}, "known does not apply"),
        ({"vectors": [[0]], "scale": "unit"}, "row 0 has length 0"),
        ({"vectors": [[0], [1]], "k": 1, "pinned": [0, 1], "status": 409}, "pin"),
        ({"vectors": [[0]] * 2000, "k": 2000}, "from 0 to 1,024"),
        ({"vectors": [[0]] * 100_000, "k": 1024}, "operations"),
        ({"stream": "a/b"}, "stream must be"),
        ({"stream": 7}, "stream must be"),
        ({"stream": "s", "apply": "yes"}, "apply must be true or false"),
    ],
)
def test_bad_or_oversized_requests_start_no_job(http, body, message):
    body = {"method": "annealing"} | body
    status = body.pop("status", 422)
    reply = http.post("/v1/optimize?wait=0", json=body)
    assert reply.status_code == status, reply.text
    assert message in reply.json()["error"]["message"]


@pytest.mark.parametrize("wait", ["-1", "nan", "1e9", "soon"])
def test_a_bad_wait_is_refused(http, wait):
    assert http.post(f"/v1/optimize?wait={wait}", json=ENDLESS).status_code == 422


def test_every_kind_of_search_survives_pickling_for_a_cluster():
    stream, options = Summarizer(k=4), {"method": "hill_climbing"}
    stream.add(X)
    for search in ProblemSearch.of(options | {"problem": PEAKS}), BatchSearch.of(options | {"vectors": X.tolist()}):
        assert pickle.loads(pickle.dumps(search))(ThreadControl()) == search(ThreadControl())
    search = StreamSearch.of(options, stream)
    result, points = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(search))(ThreadControl())))
    assert result == search(ThreadControl())[0]
    assert sorted(points.indices) == sorted(exemplar["index"] for exemplar in result["exemplars"])
