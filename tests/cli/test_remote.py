import csv
import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from epitomize_cli.options import ServiceOptions
from epitomize_files import source
from epitomize_server import Config, demo
from tests.servers import free_port, wait_until


@pytest.fixture
def server(sqlite_service, monkeypatch):
    monkeypatch.setenv("EPITOMIZE_URL", sqlite_service.url)
    return sqlite_service


def seen(server, stream):
    return server.http.get(f"/v1/streams/{stream}").json().get("seen")


def test_serve_has_an_option_for_each_setting_of_the_server():
    assert {(field.name, field.default) for field in fields(ServiceOptions)} == {
        (field.name, field.default) for field in fields(Config)
    }


def test_push_and_summary_give_what_select_gives(epitomize, server, flowers, name):
    pushed = epitomize("push", flowers, name, "-k", 7, "--label", "kind")
    assert pushed.out == f"300 rows pushed; {name} has seen 300\n", pushed.err
    local = epitomize("select", flowers, "-k", 7, "--label", "kind", "--format", "json").json
    assert epitomize("summary", name, "--format", "json").json == local
    rows = epitomize("summary", name, "-k", 3, "--plot", "plot.svg").rows
    assert "3 of 300 rows" in Path("plot.svg").read_text()
    assert list(rows[0]) == ["row", "share", "id", "seen", "length", "width", "soil", "kind"]
    assert [row["id"] for row in rows] == [exemplar["id"] for exemplar in local["exemplars"][:3]]


def test_a_later_push_follows_the_stored_plan(epitomize, server, flowers, name):
    epitomize("push", flowers, name, "--label", "kind")
    Path("later.csv").write_text("Soil;width;length;id\npeat;70,5;-50;new\n")
    assert "1 value of new categories" in epitomize("push", "later.csv", name).err
    (pick,) = (one for one in epitomize("summary", name, "--format", "json").json["exemplars"] if one["id"] == "new")
    assert (pick["vector"][:4], sum(pick["vector"][4:]), len(pick["vector"])) == ([-50, 70.5, 0, 0], 1, 12)
    assert pick["payload"] == {"soil": "peat", "width": 70.5, "length": -50, "id": "new"}
    assert "--ignore differs from the stored column plan" in epitomize("push", flowers, name, "--ignore", "soil").error
    assert "exists with k 50, not 9" in epitomize("push", flowers, name, "-k", 9).error
    assert seen(server, name) == 301


def test_a_fault_late_in_a_file_pushes_nothing(epitomize, server, name, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", 10_000)
    Path("a.csv").write_text("x,y\n" + "1,2\n" * 20_000 + "1,oops\n")
    assert "a.csv, line 20002: y holds numbers" in epitomize("push", "a.csv", name).error
    assert seen(server, name) is None


@pytest.mark.parametrize(
    ("row", "cause"), [(f"c,3,{'long ' * 4000}", "payload"), (f"{'c' * 300},3,brief", "id")], ids=["payload", "id"]
)
def test_a_row_that_the_server_would_refuse_pushes_nothing(epitomize, server, name, row, cause):
    Path("a.csv").write_text("id,x,note\na,1,short\nb,2,plain\n")
    Path("b.csv").write_text(f"id,x,note\n{row}\n")
    assert f"counting from row 2, the {cause} of row 0" in epitomize("push", "a.csv", "b.csv", name).error
    assert seen(server, name) is None


def test_an_integer_that_the_server_would_round_pushes_nothing(epitomize, server, name):
    Path("a.jsonl").write_text(json.dumps({"x": 1, "serial": 10**30 + 1}))
    assert "the payload of row 0" in epitomize("push", "a.jsonl", name, "--columns", "x").error
    assert seen(server, name) is None


def test_a_batch_that_the_server_refuses_tells_what_was_pushed(epitomize, server, name):
    Path("a.csv").write_text("day,x\n2024-01-05,1\n2024-01-06,2\n")
    Path("b.csv").write_text("x\n3\n")
    assert "(pushed before this: 2 rows)" in epitomize("push", "a.csv", "b.csv", name, "--window-seconds", 9).error
    assert seen(server, name) == 2


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("y", "x,y\n1,a\n2, a\n3,NA\n4,\n8,b\n9,b\n"),
        ("m.y", "\n".join(json.dumps({"x": x, "m": {"y": y}}) for x, y in enumerate(["a", "a", "", None, "b", "b"]))),
    ],
    ids=["csv", "nested"],
)
def test_a_streams_unlabelled_rows_are_no_class(epitomize, server, name, label, text):
    Path("rows").write_text(text)
    epitomize("push", "rows", name, "--label", label)
    assert "2 classes from 4 rows" in epitomize("train", name, "--stream", name).out


def test_wide_rows_are_stored_once_and_come_back_whole(epitomize, server, name):
    X = np.random.default_rng(0).normal(size=(3, 1500))
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["id", *(f"e{place}" for place in range(1500))], *zip("abc", *X.T.tolist(), strict=True)]
        )
    epitomize("push", "a.csv", name)
    rows = sorted(epitomize("summary", name).rows, key=lambda row: row["id"])
    assert [[float(row[f"e{place}"]) for place in range(1500)] for row in rows] == X.tolist()


def test_a_stream_made_through_the_api_takes_files_of_its_width(epitomize, server, name):
    server.http.post(f"/v1/streams/{name}/points", json={"id": "first", "vector": [0, 1]})
    assert epitomize("summary", name).rows == [
        {"row": "0", "share": "1.0", "id": "first", "column1": "0", "column2": "1"}
    ]
    np.save("three.npy", [[1, 2, 3]])
    assert "has vectors of 2 values, but the columns make 3" in epitomize("push", "three.npy", name).error
    Path("a.csv").write_text("a,b\n5,6\n")
    Path("b.csv").write_text("b,a\n8,7\n")
    epitomize("push", "a.csv", name)
    epitomize("push", "b.csv", name)
    assert {(float(row["a"]), float(row["b"])) for row in epitomize("summary", name).rows} == {(0, 1), (5, 6), (7, 8)}


def test_standard_input_is_pushed_as_it_arrives(server, name):
    command = [sys.executable, "-m", "epitomize_cli", "push", "-", name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(b"x,y\n1,2\n3,4\n5,")
        wait_until(lambda: seen(server, name) == 2)
        process.stdin.write(b"6\n")
        wait_until(lambda: seen(server, name) == 3)
        process.stdin.write(b"7,oops\n")
        assert process.wait(30) == 1  # though the sender is still there
        error = process.stderr.read().decode().splitlines()[-1]
    assert error.startswith("error: standard input, line 5: y holds numbers")
    assert error.endswith("(pushed before this: 3 rows)")


def test_optimize_applies_a_better_summary(epitomize, server, flowers, name):
    epitomize("push", flowers, name, "-k", 5, "--method", "reservoir")
    before = epitomize("summary", name, "--format", "json").json["value"]
    tried = epitomize("optimize", name, "--max-evaluations", 2000, "--format", "json")
    assert tried.json["value"] > before
    assert "the stream is unchanged" in tried.err
    assert epitomize("summary", name, "--format", "json").json["value"] == before
    applied = epitomize("optimize", name, "--method", "hill_climbing", "--apply")
    assert applied.rows == epitomize("summary", name).rows
    assert epitomize("summary", name, "--format", "json").json["value"] > before


@pytest.mark.parametrize("from_stream", [False, True])
def test_a_model_classifies_new_files_under_its_plan(epitomize, server, flowers, name, from_stream):
    if from_stream:
        epitomize("push", flowers, name, "--label", "kind")
    trained = (
        epitomize("train", name, "--stream", name)
        if from_stream
        else epitomize("train", flowers, name, "--label", "kind")
    )
    assert trained.out.startswith(f"{name}: 3 classes from 300 rows"), trained.err
    Path("new.csv").write_text("width;soil;length;note\n10,0;clay;20;=x\n0;sand;0,5;y\n")
    assert epitomize("classify", "new.csv", name).rows == [
        {"row": "0", "predicted": "rose", "width": "10,0", "soil": "clay", "length": "20", "note": "'=x"},
        {"row": "1", "predicted": "iris", "width": "0", "soil": "sand", "length": "0,5", "note": "y"},
    ]
    assert epitomize("classify", flowers, name, "--format", "json").json["labels"] == ["iris", "lily", "rose"] * 100
    assert "100 of 300 rows" in epitomize("classify", flowers, name, "--format", "table").out


def test_classify_writes_typed_cells_as_select_does_under_the_first_files_columns(epitomize, server, flowers, name):
    epitomize("train", flowers, name, "--label", "kind", "--columns", "length,width")
    table = {
        "length": pa.array([20.1, np.nan], pa.float32()),
        "width": [10, -1],
        "took": pa.array([1500, None], pa.duration("ms")),
        "more": [{"tags": ["a"]}, None],
        "ok": [True, False],
    }
    pyarrow.parquet.write_table(pa.table(table), "a.parquet")
    np.save("b.npy", np.float32([[0.1, 0]]))
    result = epitomize("classify", "a.parquet", "b.npy", name)
    first, second, third = ([row[column] for column in table] for row in result.rows)
    assert (first, second) == (["20.1", "10", "1.5 s", '{"tags": ["a"]}', "true"], ["", "-1", "", "", "false"])
    assert (third, result.rows[2]["predicted"]) == ([""] * 5, "iris")
    assert "the first rows lack them: column1, column2" in result.err
    assert [[row[column] for column in table] for row in epitomize("select", "a.parquet").rows] == [first, second]
    assert epitomize("classify", "b.npy", name).rows[0]["column1"] == "0.1"


def test_training_needs_a_label_that_is_no_feature(epitomize, server, flowers, name):
    assert "name the column to predict with --label" in epitomize("train", flowers, name).error
    assert "give either files" in epitomize("train", name).error
    epitomize("push", flowers, name)
    assert f"kind is one of {name}'s features" in epitomize("train", name, "--stream", name, "--label", "kind").error


def test_an_absent_stream_model_or_server_is_one_line(epitomize, server, flowers, name):
    assert name in epitomize("summary", name).error
    assert name in epitomize("classify", flowers, name).error
    address = f"127.0.0.1:{free_port()}"
    assert address in epitomize("push", flowers, name, "--server", f"http://{address}").error


def test_the_demo_feeds_a_server_and_prints_its_summary(epitomize, server, monkeypatch):
    monkeypatch.setattr(demo, "_POINTS_PER_BATCH", 2000)
    result = epitomize("demo", server.url)
    assert result.out.split()[:3] == ["row", "share", "digit"]
    assert "30 of 1,797 rows" in result.out
    assert seen(server, demo.NAME) == 1797
