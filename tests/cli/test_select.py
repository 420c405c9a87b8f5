import csv
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from epitomize import Summarizer, select
from epitomize_files import source

COMMAND = [sys.executable, "-m", "epitomize_cli"]
X = np.random.default_rng(1).normal(size=(3000, 4)).round(6)


def indices(summary):
    return [exemplar["index"] for exemplar in summary["exemplars"]]


@pytest.mark.parametrize("files", [["x.csv"], ["x.npy"], ["x.parquet"], ["first.csv", "rest.npy"]])
def test_a_numeric_file_gives_the_librarys_result(epitomize, monkeypatch, files):
    monkeypatch.setattr(source, "PIECE_BYTES", 20_000)
    np.savetxt("x.csv", X, delimiter=",")
    np.savetxt("first.csv", X[:700], delimiter=",")
    np.save("x.npy", X)
    np.save("rest.npy", X[700:])
    pyarrow.parquet.write_table(pa.table(list(X.T), list("abcd")), "x.parquet")
    stream = Summarizer(k=12, seed=3)
    stream.add(X)
    expected, summary = (
        stream.summary().to_dict(),
        epitomize("select", *files, "-k", 12, "--seed", 3, "--format", "json").json,
    )
    for exemplar in summary["exemplars"]:
        payload, exemplar["payload"] = exemplar["payload"], None
        assert payload.get("vector", list(payload.values())) == exemplar["vector"]
    assert summary == expected


def test_an_offline_method_gives_the_librarys_picks_with_their_own_rows(epitomize, monkeypatch, flowers):
    monkeypatch.setattr(source, "PIECE_BYTES", 2000)
    rows = list(csv.DictReader(flowers.read_text().splitlines()))
    expected = select([[float(row["length"]), float(row["width"])] for row in rows], k=6, method="greedy")
    summary = epitomize("select", flowers, "-k6", "--method=greedy", "--columns=length,width", "--format=json").json
    assert indices(summary) == expected.indices.tolist()
    for exemplar in summary["exemplars"]:
        row = exemplar["index"]
        assert (exemplar["id"], exemplar["payload"]["id"], exemplar["time"]) == (f"f{row}", f"f{row}", 1704448800 + row)


def test_csv_has_the_users_own_cells_with_row_and_share(epitomize):
    Path("a.csv").write_text('row;zip;price;note\n1;00501;1,50;"=cmd|x"\n1;00501;1,50;b\n3;00501;-9,00;"two\nlines"\n')
    result = epitomize("select", "a.csv", "-k", 5, "--columns", "price")
    assert result.rows == [
        {"_row": "0", "share": str(2 / 3), "row": "1", "zip": "00501", "price": "1,50", "note": "'=cmd|x"},
        {"_row": "2", "share": str(1 / 3), "row": "3", "zip": "00501", "price": "-9,00", "note": "two\nlines"},
    ]
    assert result.err == "1 feature. numbers: price; payload only: row, zip, note\n"


def test_a_matrix_is_written_a_number_a_cell(epitomize):
    np.savez("a.npz", X=[[1.5, 2.0]], y=["a"])
    assert epitomize("select", "a.npz").rows == [
        {"row": "0", "share": "1.0", "y": "a", "column1": "1.5", "column2": "2"}
    ]


def test_json_values_keep_their_spelling_and_vectors_of_any_length_are_spread(epitomize):
    lines = ['{"x": 1.0, "vector": [0.5], "more": {"a": [1]}}', '{"x": 5, "vector": [1, 2], "ok": true}', '{"x": 9}']
    Path("a.jsonl").write_text("\n".join(lines))
    rows = sorted(epitomize("select", "a.jsonl", "--columns", "x").rows, key=lambda row: row["row"])
    assert [[row[name] for name in ("x", "more", "ok", "column1", "column2")] for row in rows] == [
        ["1.0", '{"a": [1]}', "", "0.5", ""],
        ["5", "", "true", "1", "2"],
        ["9", "", "", "", ""],
    ]


def test_json_comes_back_with_all_its_digits_and_with_null_for_nan(epitomize):
    Path("a.jsonl").write_text(json.dumps({"x": 1, "serial": 10**30 + 1, "gap": np.nan}))
    (pick,) = epitomize("select", "a.jsonl", "--columns", "x", "--format", "json").json["exemplars"]
    assert pick["payload"] == {"x": 1, "serial": 10**30 + 1, "gap": None}


def test_an_output_file_takes_its_format_from_its_name(epitomize, flowers):
    for name in "out.csv", "out.tsv", "out.json":
        assert epitomize("select", flowers, "-k", 3, "-o", name).out == ""
    assert Path("out.csv").read_text().startswith("row,share,id,seen,")
    assert Path("out.tsv").read_text() == Path("out.csv").read_text().replace(",", "\t")
    assert {one["payload"]["kind"] for one in json.loads(Path("out.json").read_text())["exemplars"]} == {
        "iris",
        "lily",
        "rose",
    }


def test_the_table_fits_and_users_text_stays_text(epitomize, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    wide = ",".join(f"column_{place}" for place in range(9))
    Path("a.csv").write_text(f"[b]note,{wide}\n[red]a[/red] :smile: \x1b[2J,{','.join('1' * 9)}\n")
    result = epitomize("select", "a.csv", "--format", "table")
    assert max(map(len, result.out.splitlines())) <= 60
    assert "[b]note" in result.out
    assert "[red]a[/red] :smile:" in result.out
    assert "\x1b" not in result.out + result.err
    assert re.search(r"1 of 1 row; \d more columns", result.out)


def test_known_rows_steer_coverage_to_the_other_clusters(epitomize, flowers):
    header, *lines = flowers.read_text().splitlines()
    Path("known.csv").write_text("\n".join([header, *lines[0:30:3], *lines[1:30:3]]))
    options = "-k", 1, "--columns", "length,width"
    assert epitomize("select", flowers, *options, "--objective", "coverage").rows[0]["kind"] == "lily"
    assert epitomize("select", flowers, *options, "--known", "known.csv").rows[0]["kind"] == "rose"


def test_a_window_of_seconds_follows_the_files_dates(epitomize, flowers):
    assert min(int(row["row"]) for row in epitomize("select", flowers, "--window-seconds", 30).rows) >= 260


def test_the_plot_shows_each_pick(epitomize, flowers):
    rows = epitomize("select", flowers, "-k", 4, "--plot", "plot.svg").rows
    drawn = Path("plot.svg").read_text()
    assert "4 of 300 rows" in drawn
    assert all(f"<!-- {row['row']} -->" in drawn for row in rows)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["select"], 2, "Missing argument"),
        (["selct", "x"], 2, "Did you mean 'select'"),
        (["select", "flowers.csv", "-k", "many"], 2, "'-k'"),
        (["select", "flowers.csv", "-k", "0"], 1, "k must be an integer from 1 to 4,096; got 0"),
        (["select", "flowers.csv", "absent.csv"], 1, "absent.csv: there is no such file"),
        (["select", "."], 1, "Is a directory"),
        (["select", "flowers.csv", "-o", "flowers.csv"], 1, "is also an input"),
        (["select", "flowers.csv", "-o", "nowhere/out.csv"], 1, "cannot be written"),
        (["select", "flowers.csv", "-o", "out.xlsx"], 1, ".xlsx files cannot be written"),
        (["select", "flowers.csv", "--plot", "plot.csv"], 1, "--plot must name a .png"),
        (["select", "flowers.csv", "--max-seconds", "1"], 1, "need --method to be one of hill_climbing"),
        (
            ["select", "flowers.csv", "--known", "flowers.csv", "--objective", "logdet"],
            1,
            "only to --objective coverage",
        ),
        (["select", "flowers.csv", "--window-seconds", "9", "--ignore", "seen"], 1, "name their column with --time"),
        (["select", "flowers.csv", "--text", "kind", "--text-model", "."], 1, "has no onnx/model.onnx or model.onnx"),
        (["select", "flowers.csv", "bad.csv", "-o", "kept.csv"], 1, "bad.csv, line 2: length holds numbers"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(epitomize, flowers, words, status, message):
    Path("bad.csv").write_text('length,width,soil,kind\n"very\x1b[2J long",1,clay,iris\n')
    Path("kept.csv").write_text("kept")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = epitomize(*words)
    assert message in result.error
    assert result.status == status
    assert "\x1b" not in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_running_out_of_memory_is_said(epitomize, flowers, monkeypatch):
    monkeypatch.setattr(Summarizer, "add", Mock(side_effect=MemoryError))
    assert epitomize("select", flowers).error == "error: out of memory"


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "select", "--help"], capture_output=True, text=True
    )
    assert "--columns" in done.stdout
    assert not re.search(r"\| +(numpy|numba|pyarrow|httpx|fastapi)$", done.stderr, re.MULTILINE)


def test_standard_input_on_a_terminal_gives_progress_and_a_table(flowers):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([*COMMAND, "select", "-", "-k", "3"], env=environment, **streams) as process:
        os.close(terminal)
        process.stdin.write(flowers.read_bytes())
        process.stdin.close()
        shown = b""
        while b"of 300 rows" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 0
    assert b"300 rows read" in shown
    assert len(re.findall(r"\d+\.\d% +f\d+ +2024", shown.decode())) == 3


def test_a_search_takes_its_budget_and_seed(epitomize):
    np.save("x.npy", X[:200])
    options = {"method": "annealing", "start": "random", "max_evaluations": 300, "seed": 4, "k": 5}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert (
        indices(epitomize("select", "x.npy", *words, "--format=json").json)
        == select(X[:200], **options).indices.tolist()
    )


def test_a_cluster_gives_each_pick_its_own_row(epitomize, monkeypatch, flowers):
    from distributed import LocalCluster

    monkeypatch.setattr(source, "PIECE_BYTES", 2000)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False},
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        rows = epitomize("select", flowers, "-k", 3, "--scheduler", cluster.scheduler_address).rows
        assert cluster.scheduler.n_tasks
    assert sorted(row["kind"] for row in rows) == ["iris", "lily", "rose"]
    assert all(row["id"] == f"f{row['row']}" for row in rows)
