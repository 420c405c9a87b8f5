"""Accuracy and time of the classifier.

    python -m benchmarks.classification [methods] [speed] [served] [landmarks] [scale]

With no argument it runs them all.
"""

import io
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import datasets, harness
from epitomize import IKSVMClassifier
from epitomize.classification.options import LANDMARK_METHODS
from tests.server.helpers import NPY, npy, ok
from tests.servers import Server

SMALL_SETS = "leukemia allaml colon prostate_ge tox_171 catcortex protein newsgroups woodyplants50".split()  # noqa: SIM905
COMPARED = ("two_phase", "plain", "clip", "flip", "shift", "square", "one_norm", "dc", "krein")
SLOW_TO_TUNE = ("one_norm", "dc")
RACES = (
    ("synthetic", 100_000, "rbf"),
    ("synthetic", 20_000, "sigmoid"),
    ("weather", 14_000, "rbf"),
    ("weather", 14_000, "sigmoid"),
    ("banking77_minilm", 10_000, "rbf"),
    ("banking77_minilm", 10_000, "sigmoid"),
    ("pendigits", 9000, "rbf"),
    ("pendigits", 9000, "sigmoid"),
    ("pendigits", 2000, "rbf"),
    ("pendigits", 200, "rbf"),
)
Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Training rows and labels, then test rows and labels."""


def halves(name: str, binary: bool = True) -> tuple[str, list[Split]]:
    """Return a small set's kernel and ten random splits in half. `binary` sets the lower labels against the rest."""
    with np.load(datasets.FOLDER / "iksvm" / f"{name}.npz") as archive:
        vectors = "X" in archive
        data, y = archive["X" if vectors else "D"].astype(float), archive["y"]
    if binary:
        y = np.where(y < np.unique(y)[len(np.unique(y)) // 2], 1, -1)
    splits = []
    for seed in range(10):
        train, test = np.split(np.random.RandomState(seed).permutation(len(y)), [len(y) // 2])
        columns = data if vectors else data[:, train]
        splits.append((columns[train], y[train], columns[test], y[test]))
    return "sigmoid" if vectors else "precomputed_dissimilarity", splits


def accuracy(model: IKSVMClassifier, splits: list[Split]) -> float:
    """Return the mean test accuracy in percent."""
    return 100 * float(np.mean([model.fit(*split[:2]).score(*split[2:]) for split in splits]))


def large(name: str, rows: int) -> Split:
    """Split a large set at random, a fifth for testing; `synthetic` is sign(x₀x₁ + x₂/2) in 10 dimensions."""
    if name == "synthetic":
        X = np.random.RandomState(0).randn(rows + 20_000, 10)
        y = np.sign(X[:, 0] * X[:, 1] + 0.5 * X[:, 2])
    else:
        X, y = datasets.load(name)
        drawn = np.random.RandomState(0).permutation(len(X))[: rows * 5 // 4]
        X, y, rows = X[drawn], y[drawn], len(drawn) * 4 // 5
    return X[:rows], y[:rows], X[rows:], y[rows:]


def timed(call: Callable[..., object], *arguments: object) -> tuple[object, float]:
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def methods() -> None:
    """Each method's accuracy on the small sets, beside a linear SVC that takes the same rows as vectors."""
    negative, results, tuned = [], [], {method: [] for method in COMPARED if method not in SLOW_TO_TUNE}
    for data in SMALL_SETS:
        kernel, splits = halves(data)
        models = [IKSVMClassifier(kernel, method) for method in COMPARED]
        models.append(make_pipeline(StandardScaler(), SVC(kernel="linear", C=4 / splits[0][0].shape[1])))
        results.append([timed(accuracy, model, splits) for model in models])
        negative.append(np.mean([IKSVMClassifier(kernel).fit(*split[:2]).spectrum_.negative_share for split in splits]))
        for method, percents in tuned.items():
            percents.append(accuracy(IKSVMClassifier(kernel, method, tune=True), splits))
    percent, seconds = np.moveaxis(np.array(results), 2, 0)
    rows = [
        [data, f"{share:.1%}", *(f"{cell:.1f}" for cell in cells)]
        for data, share, cells in zip(SMALL_SETS, negative, percent, strict=True)
    ]
    tuned_means = [f"{np.mean(tuned[method]):.1f}" if method in tuned else "" for method in COMPARED]
    rows.append(["**mean**", "", *(f"**{cell:.1f}**" for cell in percent.mean(axis=0))])
    rows.append(["ms a split", "", *(f"{100 * cell:.0f}" for cell in seconds.mean(axis=0))])
    rows.append(["mean with `tune=True`", "", *tuned_means, ""])
    header = ["data", "negative share", *(f"`{method}`" for method in COMPARED), "linear `SVC`"]
    harness.publish("classification-methods", header, rows)


def measure(model: IKSVMClassifier, split: Split) -> tuple[float, float, float]:
    """Return seconds to train, seconds to predict, and accuracy."""
    training = timed(model.fit, *split[:2])[1]
    predicted, predicting = timed(model.predict, split[2])
    return training, predicting, float(np.mean(predicted == split[3]))


def speed() -> None:
    """Beside scikit-learn's SVC with the same kernel, γ and C."""
    rows = []
    for name, size, kernel in RACES:
        split = large(name, size)
        gamma = 1 / split[0].shape[1]
        peer = make_pipeline(StandardScaler(), SVC(kernel=kernel, C=4, gamma=gamma, coef0=-gamma / 2, cache_size=1000))
        model = IKSVMClassifier(kernel).fit(split[0][:2100], split[1][:2100])  # loads the compiled kernels
        ours, theirs = measure(model, split), measure(peer, split)
        times = [
            f"{harness.milliseconds(a)}, {harness.milliseconds(b)}, **{b / a:.3g}×**"
            for a, b in zip(ours[:2], theirs[:2], strict=True)
        ]
        data = [f"{name}, {len(model.classes_)}", "{:,} × {}".format(*split[0].shape), f"`{kernel}`"]
        rows.append([*data, *times, f"{ours[2]:.1%}, {theirs[2]:.1%}"])
    compared = [f"{what}: ours, `SVC`" for what in ("train", "predict", "accuracy")]
    harness.publish("classification-speed", ["data, classes", "training rows", "kernel", *compared], rows)


def _scale_row(rows: int) -> list[str]:
    split = large("synthetic", rows)
    with threadpool_limits(1):
        IKSVMClassifier().fit(split[0][:2100], split[1][:2100])
        training, _, correct = measure(IKSVMClassifier(), split)
    # `getrusage` would report the parent's peak if that was higher.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return [f"{rows:,}", f"{training:.2g} s", f"{peak:,.0f} MiB", f"{correct:.1%}"]


def scale() -> None:
    """Time and peak memory with every default, each size in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(_scale_row, (200, 2000, 10_000, 100_000, 1_000_000)))
    harness.publish("classification-scale", ["rows", "train", "peak memory", "accuracy"], rows)


def served() -> None:
    """Through a server on SQLite, one request at a time, with every default."""
    rows = []
    with TemporaryDirectory() as folder, Server(folder) as server:
        for size in (200, 2000, 100_000):
            X, y, new, _ = large("synthetic", size)
            body = io.BytesIO()
            np.savez(body, vectors=X, labels=y)
            train = partial(server.http.put, "/v1/models/m?wait=100", content=body.getvalue())
            training = harness.best_seconds(train, rounds=2)[0]
            classify = partial(server.http.post, "/v1/models/m/classify")
            assert ok(server.http.get("/v1/models/m"))["rows"] == size
            one = harness.best_seconds(partial(classify, json=new[:1].tolist()), rounds=100)[0]
            many = harness.best_seconds(partial(classify, content=npy(new), headers=NPY))[0]
            rows.append([f"{size:,}", f"{training:.2g} s", f"{1000 * one:.2f} ms", f"{len(new) / many:,.0f}"])
    header = ["training rows", "train and validate", "classify one row (JSON)", "rows a second (`.npy`)"]
    harness.publish("classification-served", header, rows)


def landmarks() -> None:
    """The three ways to select landmarks: accuracy, and the mean of the classes' accuracies, over three seeds."""
    sizes = dict.fromkeys(("synthetic", "pendigits", "weather", "elec2", "shuttle", "kddcup99"), 20_000)
    splits = {name: large(name, rows) for name, rows in (sizes | {"banking77_minilm": 3000}).items()}
    percent = np.array([[_landmark_scores(way, split) for way in LANDMARK_METHODS] for split in splits.values()])
    lines = zip([*splits, "**mean**"], [*percent, percent.mean(axis=0)], strict=True)
    rows = [[name, *("{:.2f}, {:.2f}".format(*cell) for cell in cells)] for name, cells in lines]
    harness.publish("classification-landmarks", ["data", *(f"`{way}`" for way in LANDMARK_METHODS)], rows)


def _landmark_scores(way: str, split: Split) -> np.ndarray:
    runs = [IKSVMClassifier("rbf", landmarks=way, seed=seed).fit(*split[:2]).predict(split[2]) for seed in range(3)]
    return 100 * np.mean([[np.mean(run == split[3]), balanced_accuracy_score(split[3], run)] for run in runs], axis=0)


def main() -> None:
    """Run the parts named on the command line."""
    parts = {part.__name__: part for part in (methods, speed, served, landmarks, scale)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
