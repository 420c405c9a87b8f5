"""The methods that only change the spectrum, and then train an ordinary SVM.

Each is a pair of functions of the eigenvalues l. The SVM trains on U diag(values) Uᵀ, and sees a new row's centred
similarities r as r U diag(gains) Uᵀ.

| method | values | gains |
|---|---|---|
| two_phase | abs(l) for the leading components, 0 for the rest | sign(l) for the same |
| flip, esvm | abs(l) | sign(l) |
| clip | max(l, 0) | 1 where l > 0 |
| square | l² / mean(l²) | l / mean(l²) |
| shift | l − min(l, 0) | 1 |
| plain | l | 1 |

Two-phase is a linear SVM on the kernel PCA scores Z = U diag(√abs(l)), whose products Z Zᵀ are the first row. ESVM
flips the spectrum of diag(y) Kc diag(y), which has the eigenvalues of Kc, and so it gives flip's decisions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epitomize.classification.inputs import ConstantKernelError
from epitomize.classification.spectrum import Spectrum
from epitomize.compiled import Floats


class Correction(NamedTuple):
    """The eigenvalues to train on, and the factor by which each component of a new row is taken."""

    values: Floats
    gains: Floats

    def projection(self, spectrum: Spectrum) -> Floats:
        """Return Q, which maps centred similarities to features whose dot products are the corrected kernel."""
        used = np.flatnonzero(self.values)
        return spectrum.vectors[:, used] * (self.gains[used] / np.sqrt(self.values[used]))


def _flip(values: Floats) -> Correction:
    return Correction(np.abs(values), np.sign(values))


def _clip(values: Floats) -> Correction:
    if values.max() <= 0:
        raise ConstantKernelError("the kernel has no positive eigenvalue, so clip leaves nothing; are these distances?")
    return _flip(np.maximum(values, 0.0))


def _square(values: Floats) -> Correction:
    gains = values / np.square(values).mean()
    return Correction(values * gains, gains)


def _plain(values: Floats) -> Correction:
    return Correction(values, np.ones_like(values))


def _shift(values: Floats) -> Correction:
    return _plain(values - min(values.min(), 0.0))


_CORRECTIONS: dict[str, Callable[[Floats], Correction]] = {
    "two_phase": _flip,
    "flip": _flip,
    "esvm": _flip,
    "clip": _clip,
    "square": _square,
    "shift": _shift,
    "plain": _plain,
}


def correct(method: str, spectrum: Spectrum, components: int) -> Correction:
    """Apply a method to the leading `components` eigenvalues, taking the rest as 0."""
    values = spectrum.values.copy()
    values[components:] = 0.0
    return _CORRECTIONS[method](values)
