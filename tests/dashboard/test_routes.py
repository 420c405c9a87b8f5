"""The routes that exist for the dashboard: the projection, uploads and its own files."""

import gzip

import numpy as np
import pytest
from sklearn.decomposition import PCA

from epitomize import Summarizer
from epitomize.projection import project
from epitomize_client import ConflictError, InvalidInputError, NotFoundError, TooLargeError
from epitomize_server import limits

X = np.random.default_rng(0).normal(size=(3000, 30)) * 0.8 ** np.arange(30)


def as_csv(rows):
    header = ",".join(f"c{column}" for column in range(rows.shape[1]))
    return "\n".join([header, *(",".join(map(repr, row)) for row in rows.tolist())]).encode()


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("size", [1, 1e-40, 1e80])
def test_projection_agrees_with_scikit_learn(offset, size):
    scale = np.linspace(1, 2, 30)
    flat = project((X[50:] + offset) * size, (X[:50] + offset) * size, scale)
    truth = PCA(2, svd_solver="full").fit(X / scale)
    np.testing.assert_allclose(np.abs(flat.exemplars / size), np.abs(truth.transform(X[:50] / scale)), atol=1e-4)
    np.testing.assert_allclose(flat.explained, truth.explained_variance_ratio_, atol=1e-6)


@pytest.mark.parametrize("rows", [[], [[1, 2]], [[0.1, 2]] * 3, [[0], [1]]])
def test_a_stream_that_spans_no_plane_is_flat(client, name, rows):
    client.add(name, rows)
    flat = client.projection(name)
    assert len(flat["sample"]) == len(rows)
    assert all(point["position"][1] == 0 for point in flat["sample"] + flat["exemplars"])


@pytest.mark.parametrize("scale", ["range", "unit"])
def test_positions_keep_the_summarys_distances(client, name, scale):
    client.create(name, k=10, scale=scale)
    client.add(name, X[:200, :2])
    flat, summary = client.projection(name), client.summary(name)
    assert [point["index"] for point in flat["exemplars"]] == summary.indices.tolist()
    sample, exemplars = (np.array([point["position"] for point in flat[part]]) for part in ("sample", "exemplars"))
    nearest = np.linalg.norm(sample[:, None] - exemplars, axis=2).min(axis=1)
    np.testing.assert_allclose(nearest, client.score(name, X[:200, :2]).distance, atol=1e-6)


def test_the_part_of_the_sample_that_is_shown_changes_little(client, name, sqlite_service):
    def shown():
        reply = sqlite_service.http.get(f"/v1/streams/{name}/projection?sample=100").json()
        return {point["index"] for point in reply["sample"]}

    client.add(name, X)
    before = shown()
    client.add(name, X[:100])
    assert len(before) == 100
    assert len(before & shown()) > 85
    assert sqlite_service.http.get(f"/v1/streams/{name}/projection?components=0").status_code == 422


def test_an_upload_gives_the_librarys_summary_and_later_ones_join_it(client, name):
    receipt = client.upload(name, gzip.compress(as_csv(X[:, :4])), "first.csv.gz", k=10)
    assert (receipt["accepted"], "4 features" in receipt["notes"][0]) == (3000, True)
    stream = Summarizer(k=10)
    stream.add(X[:, :4])
    np.testing.assert_array_equal(client.summary(name).vectors, stream.summary().vectors)
    assert client.upload(name, b"c3,c2,c1,c0\n4,3,2,100\n", "reordered.csv")["seen"] == 3001
    summary = client.summary(name)
    assert summary.vectors[summary.ids.index(3000)].tolist() == [100, 2, 3, 4]


def test_options_say_what_a_file_cannot(client, name):
    content = "size|town\n1.5|Orléans\n-999|Nîmes\n3.5|Sète\n".encode("cp1252")
    with pytest.raises(InvalidInputError, match="--encoding"):
        client.upload(name, content, "towns.csv")
    client.upload(name, content, "towns.csv", encoding="windows-1252", delimiter="|", missing=["-999"])
    summary = client.summary(name)
    assert (summary.payloads[0], summary.vectors[:, 0].min()) == ({"size": 1.5, "town": "Orléans"}, 1.5)


@pytest.mark.parametrize("option", ["encoding", "delimiter", "decimal", "sheet", "date_format", "missing", "filename"])
@pytest.mark.parametrize("value", ["\x00", "é€", "\n", '"', "%", "(", "%Q%d%d"])
def test_a_senseless_option_is_no_server_error(sqlite_service, name, option, value):
    content = b"day,size\n2024-01-02,1.5\n2024-01-03,2.5\n"
    reply = sqlite_service.http.post(f"/v1/streams/{name}/file", params={option: value}, content=content)
    assert reply.status_code in (200, 422), reply.text


def test_a_repeated_upload_counts_once(sqlite_service, name):
    path = f"/v1/streams/{name}/file?producer=p&seq="
    assert sqlite_service.http.post(f"{path}1", content=b"a\n1\n").status_code == 409
    assert sqlite_service.http.get(f"/v1/streams/{name}").status_code == 404
    replies = [sqlite_service.http.post(f"{path}0", content=b"a\n1\n").json() for _ in range(2)]
    assert [(reply["seen"], reply["duplicate"]) for reply in replies] == [(1, False), (1, True)]
    read_otherwise = sqlite_service.http.post(f"{path}0&missing=1", content=b"a\n1\n")
    assert read_otherwise.json()["error"]["code"] == "out_of_sequence"


@pytest.mark.parametrize(
    ("content", "filename", "error", "message"),
    [
        (b"", "empty.csv", InvalidInputError, "empty.csv"),
        (b"PAR1 and no more", "cut.parquet", InvalidInputError, "cut.parquet"),
        (b"x,note\n1.5,short note\n2.5," + b"y" * 20_000, "long.csv", TooLargeError, "payload of row 1"),
        (b'{"x": 1.5, "note": ["' + b"y" * 20_000 + b'"]}', "long.jsonl", TooLargeError, "payload of row 0"),
    ],
    ids=["empty", "cut", "long-cell", "long-record"],
)
def test_a_refused_file_leaves_no_stream(client, name, content, filename, error, message):
    with pytest.raises(error, match=message):
        client.upload(name, content, filename)
    with pytest.raises(NotFoundError):
        client.describe(name)


def test_a_file_that_unpacks_past_the_limit_is_refused(client, name):
    megabyte = gzip.compress(b"\n" * 2**20)
    with pytest.raises(InvalidInputError, match="unpacks to more than"):
        client.upload(name, gzip.compress(b"x\n1\n") + megabyte * (limits.UPLOAD_BYTES // 2**20 + 1), "large.csv.gz")


def test_a_file_that_does_not_fit_its_stream_changes_nothing(client, name):
    client.create(name, window_seconds=1000)
    client.add(name, [[1, 2]])
    timed = b"time,a,b\n2024-01-01T00:00:00Z,1,2\n2024-01-01T00:00:01Z,2,3.5\n"
    for content, k in (b"a\n1\n", None), (b"a,b\n1.5,2.5\n", 3), (timed, None):
        with pytest.raises(ConflictError):
            client.upload(name, content, "a.csv", k=k)
    assert {"seen": 1, "metadata": None}.items() <= client.describe(name).items()


@pytest.mark.parametrize("path", ["%2E%2E/config.py", "js", "absent.js", "%00"])
def test_only_the_dashboards_files_are_served(sqlite_service, path):
    assert sqlite_service.http.get(f"/static/{path}").json()["error"]["code"] == "not_found"
