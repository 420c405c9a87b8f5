"""The model routes, on real servers and stores."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score

from epitomize import IKSVMClassifier
from tests.server.helpers import ARROW, NDJSON, NPY, Stream, arrow, npy, ok, refused
from tests.servers import Server

IRIS, SPECIES = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
MANHATTAN = cdist(IRIS, IRIS, "cityblock")
TINY = {"vectors": [[0], [1], [9], [10]], "labels": ["low", "low", "high", "high"]}


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


class Model:
    """One model on one server."""

    def __init__(self, server, name):
        self.http, self.name, self.path = server.http, name, f"/v1/models/{name}"

    def put(self, body, **params):
        content = body if isinstance(body, bytes) else json.dumps(body, default=np.ndarray.tolist)
        return self.http.put(self.path, content=content, params=params)

    def train(self, body):
        job = ok(self.put(body, wait=120))
        assert job["status"] == "done", job
        return job["result"]

    def post(self, rows):
        return self.http.post(f"{self.path}/classify", content=npy(np.asarray(rows)), headers=NPY)

    def labels(self, rows):
        return ok(self.post(rows))["labels"]


@pytest.fixture
def model(sqlite_service, name):
    return Model(sqlite_service, name)


@pytest.fixture(scope="module")
def serving(sqlite_service):
    model = Model(sqlite_service, "keeps-serving")
    model.train(TINY)
    return model


def test_a_model_from_training_to_dropping(service, name):
    model, library = Model(service, name), IKSVMClassifier().fit(IRIS, NAMES)
    described = model.train({"vectors": IRIS, "labels": NAMES, "metadata": {"columns": list("abcd")}})
    assert described == ok(service.http.get(model.path))
    assert (described["kernel"], described["rows"], described["width"]) == (library.kernel_, 150, 4)
    assert described["metadata"] == {"columns": list("abcd")}
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    assert described["accuracy"] == pytest.approx(cross_val_score(library, IRIS, NAMES, cv=cv).mean())
    assert described["spectrum"]["negative_share"] == pytest.approx(library.spectrum_.negative_share)

    reply = ok(model.post(IRIS + 0.1))
    assert reply["labels"] == library.predict(IRIS + 0.1).tolist()
    assert reply["classes"] == described["classes"] == ["setosa", "versicolor", "virginica"]
    np.testing.assert_allclose(reply["scores"], library.decision_function(IRIS + 0.1), atol=1e-3)

    listed = ok(service.http.get("/v1/models", params={"after": name[:-1], "limit": 1}))["models"]
    assert listed == [{key: described[key] for key in described.keys() - {"classes", "spectrum", "metadata"}}]
    assert service.http.delete(model.path).status_code == 204
    for response in service.http.get(model.path), service.http.delete(model.path), model.post(IRIS):
        assert name in refused(response, 404, "not_found")


def test_the_list_is_paged(sqlite_service, name):
    for suffix in "abc":
        Model(sqlite_service, name + suffix).train(TINY)
    page = ok(sqlite_service.http.get("/v1/models", params={"after": name, "limit": 2}))
    assert ([model["name"] for model in page["models"]], page["next"]) == ([name + "a", name + "b"], name + "b")


def test_classify_takes_every_batch_format(serving):
    rows, path = [[0.5], [9.5]], f"{serving.path}/classify"
    replies = [
        serving.http.post(path, content=json.dumps(rows)),
        serving.http.post(path, json={"points": [{"vector": row, "id": "x"} for row in rows]}),
        serving.http.post(path, content='{"vector": [0.5]}\n{"vector": [9.5]}', headers=NDJSON),
        serving.http.post(path, content=arrow({"vector": rows}), headers=ARROW),
        serving.post(np.float16(rows)),
    ]
    assert [ok(reply) for reply in replies] == [ok(serving.post(rows))] * 5
    assert ok(replies[0])["labels"] == ["low", "high"]
    assert np.argmax(ok(replies[0])["scores"], axis=1).tolist() == [1, 0]
    assert ok(serving.http.post(path, json=[])) == {"labels": [], "classes": ["high", "low"], "scores": []}


@pytest.mark.parametrize("labels", [[7, 7, -2, -2], [True, True, False, False], ["7", "7", "<b>\0", "<b>\0"]])
def test_labels_come_back_as_they_were_given(model, labels):
    model.train(TINY | {"labels": labels})
    assert json.dumps(model.labels(TINY["vectors"])) == json.dumps(labels)


@pytest.mark.parametrize(
    "body",
    [
        {"dissimilarities": MANHATTAN, "labels": SPECIES, "method": "clip"},
        npz(dissimilarities=MANHATTAN, labels=SPECIES.astype(float), method="clip"),
        npz(np.savez_compressed, dissimilarities=MANHATTAN.T, labels=SPECIES, options='{"method": "clip"}'),
    ],
    ids=["json", "npz", "compressed"],
)
def test_a_matrix_in_each_format(model, body):
    library = IKSVMClassifier("precomputed_dissimilarity", "clip").fit(MANHATTAN, SPECIES)
    assert model.train(body)["spectrum"]["eigenvalues"] == pytest.approx(library.spectrum_.eigenvalues, abs=1e-6)
    assert json.dumps(model.labels(MANHATTAN)) == json.dumps(library.predict(MANHATTAN).tolist())
    assert "takes 150, one for each training row" in refused(model.post(IRIS), 422)
    assert "0 or more" in refused(model.post(-MANHATTAN), 422)


def test_an_indefinite_kernel_does_not_reverse_the_labels(model):
    K = np.tanh(np.outer([1.0, 2.0], [1.0, 2.0]))
    described = model.train({"similarities": K, "labels": [1, -1]})
    assert (described["accuracy"], described["held_out_rows"]) == (None, 0)
    assert model.labels(K) == [1, -1]


def test_many_rows_train_on_landmarks_and_the_spectrum_is_bounded(model):
    X = np.random.default_rng(0).normal(size=(4000, 10))
    y = X[:, 0] * X[:, 1] > 0
    described = model.train(npz(vectors=X[:3000].astype(np.float32), labels=y[:3000], n_landmarks=250))
    assert (described["landmarks"], described["spectrum"]["rank"], described["held_out_rows"]) == (250, 249, 600)
    assert len(described["spectrum"]["eigenvalues"]) == 200
    assert np.mean(model.labels(X[3000:]) == y[3000:]) == pytest.approx(described["accuracy"], abs=0.04)
    assert described["accuracy"] > 0.9


def test_training_from_a_stream(sqlite_service, model, name):
    stream = Stream(sqlite_service, name).create(k=10, sample_size=100, metadata={"plan": 1})
    assert "none of the 0 points" in refused(model.put({"stream": name, "label": "kind"}), 422)
    payloads = [{"kind": kind, "size": 0.5} for kind in NAMES]
    payloads[:3] = None, "text", {"kind": None}
    stream.add({"vectors": IRIS.tolist(), "payloads": payloads})
    described = model.train({"stream": name, "label": "kind"})
    assert (described["stream"], described["rows"], described["unlabelled"]) == (name, 147, 3)
    assert described["metadata"] == {"plan": 1}
    assert np.mean(model.labels(IRIS) == NAMES) > 0.95
    assert "their fields are ['kind', 'size']" in refused(model.put({"stream": name, "label": "type"}), 422)
    assert "'size' of labelled point 0" in refused(model.put({"stream": name, "label": "size"}), 422)
    assert "with a stream" in refused(model.put({"stream": name, "label": "kind", "kernel": "precomputed"}), 422)
    refused(model.put({"stream": name + "x", "label": "kind"}), 404)


BAD_TRAINING = {
    "only one class": TINY | {"labels": [1, 1, 1, 1]},
    "row 2 of the similarities has 1 values": {"similarities": [[1, 0], [0, 1], [1]], "labels": [0, 1, 1]},
    "square; got 3 rows of 2": {"dissimilarities": [[1, 0], [0, 1], [1, 1]], "labels": [0, 1, 1]},
    "row 2, column 0 is NaN": TINY | {"vectors": [[0], [1], [np.nan], [3]]},
    "row 1, column 0 is inf": npz(vectors=[[0], [np.inf]], labels=[0, 1]),
    "row 0, column 1 is -1": {"dissimilarities": [[0, -1], [1, 0]], "labels": [0, 1]},
    "3 labels for 4 rows": TINY | {"labels": [0, 1, 1]},
    "0 labels for 4 rows": TINY | {"labels": []},
    "4,001 rows; the limit is 4,000": npz(np.savez_compressed, similarities=np.eye(4001, dtype=bool), labels=[0, 1]),
    "4,000 rows for a square": npz(np.savez_compressed, similarities=np.eye(4100, dtype=bool), labels=[0, 1]),
    "8,193 columns": npz(vectors=np.eye(2, 8193), labels=[0, 1]),
    "set n_landmarks to 447": npz(vectors=np.zeros((300_000, 1), bool), labels=[0, 1]),
    "1,001 classes": {"vectors": [[row] for row in range(1001)], "labels": list(range(1001))},
    "square symmetric": {"vectors": MANHATTAN[:3, :3], "labels": [0, 1, 1]},
    "every training row is the same": TINY | {"vectors": [[1]] * 4},
    "row 1 must be of the same type": TINY | {"labels": [1, "1", 2, 2]},
    "row 2 must be of the same type": TINY | {"labels": [1, 0, True, 0]},
    "row 3 must be a string": TINY | {"labels": [1, 1, 2, None]},
    "up to 256 characters": TINY | {"labels": ["x" * 257, "a", "a", "a"]},
    "a flat list": npz(vectors=[[0], [1]], labels=[[0], [1]]),
    "'labels' in the .npz: the .npy array holds object": npz(vectors=[[0], [1]], labels=np.array([0, 1], object)),
    "rows of numbers": npz(vectors=[0, 1], labels=[0, 1]),
    "exactly one of": TINY | {"stream": "a"},
    "give labels": {"vectors": [[0], [1]]},
    "a stream's name": {"stream": "../a", "label": "a"},
    "an option must be one of": TINY | {"c": 1},
    "kernel (with similarities)": {"similarities": [[1, 0], [0, 1]], "labels": [0, 1], "kernel": "rbf"},
    "energy does not apply to method clip": TINY | {"method": "clip", "energy": 0.9},
    "gamma does not apply": TINY | {"kernel": "linear", "gamma": 1},
    "constant kernel": {"similarities": [[1, 1], [1, 1]], "labels": [0, 1]},
    "metadata must be": TINY | {"metadata": [1]},
    "a JSON object": [1],
    "not a whole .npz": npz(**TINY)[:-30],
}


@pytest.mark.parametrize("message", BAD_TRAINING)
def test_bad_training_is_named_and_the_model_keeps_serving(serving, message):
    before = ok(serving.post([[1], [9]]))
    assert message in refused(serving.put(BAD_TRAINING[message]), 422, "invalid_input")
    assert ok(serving.post([[1], [9]])) == before


def test_a_fault_found_in_training_fails_the_job_and_the_model_keeps_serving(serving):
    job = ok(serving.put({"similarities": [[0, 1], [1, 0]], "labels": [0, 1], "method": "clip"}))
    assert (job["status"], job["error"]["code"]) == ("failed", "invalid_input")
    assert "no positive eigenvalue" in job["error"]["message"]
    assert serving.labels([[1], [9]]) == ["low", "high"]


def test_bad_rows_to_classify_are_named(serving):
    assert "2 columns, but the model takes 1" in refused(serving.post([[1, 2]]), 422)
    assert "row 1, column 0" in refused(serving.post([[1], [np.nan]]), 422)
    assert "the limit is 1,000,000" in refused(serving.post(np.zeros((1_000_001, 1), bool)), 413)


def test_cancelled_training_leaves_the_old_model(serving):
    X = np.random.default_rng(0).normal(size=(400, 5))
    started = serving.put({"vectors": X, "labels": np.arange(400) % 8, "method": "dc", "tune": True}, wait=0)
    assert started.status_code == 202
    assert serving.labels([[1], [9]]) == ["low", "high"]
    assert ok(serving.http.delete(started.headers["Location"]))["status"] == "cancelled"
    assert serving.labels([[1], [9]]) == ["low", "high"]


def test_replicas_switch_at_once_and_never_mix_two_models(service, replica, name):
    here, there = Model(service, name), Model(replica, name)
    versions = [TINY, {"vectors": [[0], [1], [9], [10], [20]], "labels": ["z", "z", "a", "a", "m"]}]
    answers = [["low", "high"], ["z", "a"]]
    here.train(TINY)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: [there.labels([[0], [10]]) for _ in range(60)])
        for turn in range(1, 5):
            here.train(versions[turn % 2])
            assert there.labels([[0], [10]]) == answers[turn % 2]
        assert all(answer in answers for answer in reading.result())
    ok(service.http.delete(here.path))
    refused(there.post([[0]]), 404)


def test_a_model_survives_a_crash(tmp_path):
    with Server(tmp_path) as server:
        model = Model(server, "iris")
        described, before = model.train({"vectors": IRIS, "labels": NAMES}), ok(model.post(IRIS))
        server.kill()
        server.start()
        assert (ok(server.http.get(model.path)), ok(model.post(IRIS))) == (described, before)
