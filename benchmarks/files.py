"""`epitomize select` on large files and on each format, beside Arrow and the library. Each runs as a process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks import harness

COMMAND = [sys.executable, "-m", "epitomize_cli"]
READERS = {
    ".csv": "import sys, pyarrow.csv as c\nfor batch in c.open_csv(sys.argv[1]): pass",
    ".parquet": "import sys, pyarrow.parquet as p\nfor batch in p.ParquetFile(sys.argv[1]).iter_batches(): pass",
}
# The clock runs for the engine's import and calls only, on rows in the layout that it reads fastest.
ENGINE = """
import sys, time, numpy as np, epitomize, epitomize_files as f
start = time.perf_counter()
stream = epitomize.Summarizer()
spent = time.perf_counter() - start
with f.Reader([f.Source.open(sys.argv[1])]) as reader:
    parts = [np.ascontiguousarray(chunk.vectors) for chunk in reader]
start = time.perf_counter()
for part in parts:
    stream.add(part)
stream.summary()
print(spent + time.perf_counter() - start)
"""
LIBRARY = "import sys, numpy, epitomize\ns = epitomize.Summarizer(); s.add(numpy.load(sys.argv[1])); s.summary()"
WRITERS = {".arrow": "write_ipc", ".parquet": "write_parquet", ".csv": "write_csv", ".jsonl": "write_ndjson"}
SHAPES = (100, 2), (2_000_000, 2), (200_000, 24), (5000, 1536)
GROUP_ROWS = 200_000


def readings(rng: np.random.Generator, first: int, centres: np.ndarray, decimals: int) -> pa.Table:
    """Make sensor rows: an id, a time, one of five sites and 20 clustered numbers."""
    ids = np.arange(first, first + GROUP_ROWS)
    values = centres[:, rng.integers(centres.shape[1], size=GROUP_ROWS)] + rng.normal(size=(len(centres), GROUP_ROWS))
    sites = pa.array(["north", "south", "east", "west", "centre"]).take(rng.integers(5, size=GROUP_ROWS))
    numbers = {f"sensor{place}": column for place, column in enumerate(values.round(decimals))}
    return pa.table({"id": ids, "time": (1_700_000_000 + ids).astype("datetime64[s]"), "site": sites, **numbers})


def write(path: Path, size: float) -> int:
    """Write a file of at least `size` bytes, and return its count of rows."""
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=4, size=(20, 200))
    is_csv = path.suffix == ".csv"
    table, rows = readings(rng, 0, centres, 4), 0
    with (pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter)(path, table.schema) as writer:
        while not rows or path.stat().st_size < size:
            writer.write_table(readings(rng, rows, centres, 4 if is_csv else 12))
            rows += GROUP_ROWS
    return rows


def run(*arguments: object) -> tuple[float, float, str]:
    """Return a process's seconds, peak MiB and output."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(list(map(str, arguments)), stdout=output, stderr=subprocess.STDOUT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if process.returncode:
            raise RuntimeError(output.read())
        return seconds, usage.ru_maxrss / 1024, output.read()


def measure(folder: Path, suffix: str, size: float) -> list[object]:
    """Return the table's row for one format."""
    path = folder / f"readings{suffix}"
    write(path, size / 10)
    run(*COMMAND, "select", path)  # compiles, the first time
    small_peak = run(*COMMAND, "select", path)[1]
    rows = write(path, size)
    takes = [
        (run(sys.executable, "-c", READERS[suffix], path)[0], *run(*COMMAND, "select", path)[:2]) for _ in range(2)
    ]
    reader, command, peak = map(min, zip(*takes, strict=True))
    engine = float(run(sys.executable, "-c", ENGINE, path)[2])
    name = f"{path.stat().st_size / 1e9:.1f} GB {suffix}, {rows / 1e6:.1f} million rows"
    path.unlink()
    times = (f"{seconds:.2f} s" for seconds in (reader, engine, command))
    return [name, *times, f"{command / (reader + engine):.2f}", f"{peak:.0f} MiB", f"{small_peak:.0f} MiB"]


def compare_formats(folder: Path, rows: int, width: int) -> list[str]:
    """Return the table's row for one shape: the library on the bare numbers, then the command on each format."""
    rng, matrix = np.random.default_rng(0), folder / "rows.npy"
    X = (rng.normal(scale=3, size=(100, width))[rng.integers(100, size=rows)] + rng.normal(size=(rows, width))).round(4)
    np.save(matrix, X)
    frame = pl.DataFrame(X, orient="row").with_columns(id=pl.format("r{}", pl.int_range(rows)))
    for suffix, writer in WRITERS.items():
        getattr(frame, writer)(matrix.with_suffix(suffix))
    selects = ([*COMMAND, "select", matrix.with_suffix(suffix)] for suffix in (".npy", *WRITERS))
    commands = [[sys.executable, "-c", LIBRARY, matrix], *selects]
    return [f"{rows:,} × {width:,}", *(f"{run(*command)[0]:.1f} s" for command in commands)]


def main() -> None:
    """Measure and publish."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    size = parser.parse_known_args()[0].gigabytes * 1e9
    helps = [min(run(*COMMAND, *words, "--help")[0] for _ in range(5)) for words in ([], ["select"])]
    harness.publish("help-time", ["`epitomize --help`", "`epitomize select --help`"], [[f"{t:.2f} s" for t in helps]])
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder), suffix, size) for suffix in READERS]
        formats = [compare_formats(Path(folder), *shape) for shape in SHAPES]
    header = ["file", "reader alone", "engine alone", "`select`", "ratio to their sum", "peak memory", "at a tenth"]
    harness.publish("file-speed", header, rows)
    harness.publish("format-speed", ["rows × columns", "library", ".npy", *WRITERS], formats)


if __name__ == "__main__":
    main()
