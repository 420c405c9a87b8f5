"""Ways to divide rows by their labels, which number the classes from 0."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import StratifiedKFold

from epitomize.compiled import Floats, Ints


def with_every_class(rows: Ints, labels: Ints) -> Ints:
    """Return these rows and the first of each class, in order."""
    return np.union1d(rows, np.unique(labels, return_index=True)[1])


def one_against_rest(labels: Ints) -> Iterator[Floats]:
    """Yield signs that set each class against the others. Two classes need only the second's."""
    classes = int(labels.max()) + 1
    for label in range(classes) if classes > 2 else [1]:
        yield np.where(labels == label, 1.0, -1.0)


def folds(labels: Ints, enough: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the training and test rows of up to 5 stratified folds, until `enough` rows have been tested.

    There are as many folds as the smallest class has rows. But a class of one row always trains, and so do classes
    of under 5 if they are a twentieth of the rows or less: a stray label must not halve what the others train on.
    """
    sizes = np.bincount(labels)[labels]
    too_small = sizes < (5 if np.mean(sizes < 5) <= 0.05 else 2)
    kept, rest = np.flatnonzero(too_small), np.flatnonzero(~too_small)
    if not len(rest):
        return
    splitter = StratifiedKFold(min(5, sizes[rest].min()), shuffle=True, random_state=seed)
    for train, test in splitter.split(rest, labels[rest]):
        yield np.union1d(rest[train], kept), rest[test]
        enough -= len(test)
        if enough <= 0:
            return
