"""The settings that the library, the service and the command line share, and which of them apply where."""

import math
from dataclasses import dataclass
from typing import Any, Self

from epitomize import checks
from epitomize.errors import ConflictError, InvalidInputError

MAX_K = 4096
MAX_WIDTH = 8192
MAX_MAGNITUDE = 1e100
"""Squared distances stay finite in float64 up to here."""

MAX_EPOCH_SECONDS = 1e11
MAX_KNOWN = 100_000
BLOCK_SIZE = 1024
WINDOW_PANES = 4

OBJECTIVES = ("logdet", "coverage")
SCALES = ("range", "none", "unit")
SIEVE_METHODS = ("sieve", "sieve++", "three_sieves", "salsa")
STREAM_METHODS = ("swap", "buffered_greedy", *SIEVE_METHODS, "reservoir")
GREEDY_METHODS = ("greedy", "stochastic_greedy")
SEARCH_METHODS = ("hill_climbing", "random_restart", "annealing", "genetic", "mimic")
METHODS = (*STREAM_METHODS, *GREEDY_METHODS, *SEARCH_METHODS)


@dataclass(frozen=True)
class Settings:
    """Checked settings with every default filled in. Build them with `Settings.of`.

    A field is None where it does not apply, or, for `gamma`, where it is automatic.
    """

    k: int
    objective: str
    method: str
    gamma: float | None
    alpha: float | None
    scale: str
    epsilon: float | None
    window_points: int | None
    window_seconds: float | None
    sample_size: int
    seed: int

    @classmethod
    def of(cls, methods: tuple[str, ...] = STREAM_METHODS, /, **options: Any) -> Self:
        """Check `options`, where None means the default and `methods` are those on offer.

        >>> Settings.of(k=10, gamma=0.5).scale
        'none'
        """
        for name in options:
            checks.choice("a setting", name, cls.__dataclass_fields__)
        given = {name: value for name, value in options.items() if value is not None}

        def optional(name: str, low: float, high: float, default: float | None = None) -> float | None:
            return checks.number(name, given[name], low, high) if name in given else default

        k = checks.integer("k", given.get("k", 50), 1, MAX_K)
        objective = checks.choice("objective", given.get("objective", "logdet"), OBJECTIVES)
        logdet = objective == "logdet"
        offered = [name for name in methods if logdet or name not in SIEVE_METHODS]
        method = checks.choice(f"method (for objective {objective})", given.get("method", methods[0]), offered)
        _refuse_misplaced(given, objective, method)
        sample_size = max(1024, 4 * k) if logdet else max(16384 if method in GREEDY_METHODS else 4096, 20 * k)
        window = given.get("window_points")
        return cls(
            k=k,
            objective=objective,
            method=method,
            gamma=optional("gamma", 1e-100, 1e100),
            alpha=optional("alpha", 1e-6, 1e6, 1.0 if logdet else None),
            scale=checks.choice("scale", given.get("scale", "none" if "gamma" in given else "range"), SCALES),
            epsilon=optional("epsilon", 0.01, 0.5, 0.1 if method in _EPSILON_METHODS else None),
            window_points=None if window is None else checks.integer("window_points", window, 1, 2**53),
            window_seconds=optional("window_seconds", 1e-3, MAX_EPOCH_SECONDS),
            sample_size=checks.integer("sample_size", given.get("sample_size", sample_size), 1, 1_000_000),
            seed=checks.integer("seed", given.get("seed", 0), 0, 2**63 - 1),
        )

    @property
    def windowed(self) -> bool:
        """Whether only the recent past is summarized."""
        return self.window_points is not None or self.window_seconds is not None

    @property
    def samples(self) -> bool:
        """Whether the exemplars are chosen from the sample."""
        return self.objective == "coverage" or self.method == "reservoir"

    @property
    def line_size(self) -> int:
        """How many points fill the line of `swap`. It is a small part of k, so that the set never lags far behind.

        Snapshots hold up to one fewer, so it cannot be lowered without a new format.
        """
        return max(1, min(self.k // 3, 12 + self.k // 16))

    @property
    def grid_size(self) -> int:
        """How many powers of 1 + ε it takes to go from the value of one point to 2k times that."""
        return math.ceil(math.log(2 * self.k) / math.log1p(self.epsilon or 1)) + 1

    @property
    def sieve_count(self) -> int:
        """The most sieves that a threshold method holds at once."""
        forks = 2 * 4 + 1  # There are two forks at each of four doublings, and the best is kept for good.
        return {"three_sieves": 1, "salsa": self.grid_size + forks}.get(self.method, self.grid_size)

    def check_pins(self, count: int) -> None:
        """Refuse more pins than slots."""
        if count > self.k:
            raise ConflictError(f"that would make {count} pins, but k is {self.k}; unpin some first")

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON values that `Settings.of` takes back."""
        return dict(vars(self))

    def max_state_bytes(self, width: int) -> int:
        """Bound the arrays that a stream of this width can come to hold. Ids and payloads are extra."""
        sets = 1 + (self.sieve_count if self.method in SIEVE_METHODS else self.method != "swap")
        inverses = sets * self.k**2 if self.objective == "logdet" else 0
        points = sets * self.k + self.line_size + self.sample_size + BLOCK_SIZE
        pane = 8 * (points * (width + 4) + inverses)
        return pane * (WINDOW_PANES + 1 if self.windowed else 1)


_EPSILON_METHODS = (*SIEVE_METHODS, "stochastic_greedy")


def _refuse_misplaced(given: dict[str, Any], objective: str, method: str) -> None:
    """Refuse a setting that this objective or method would ignore."""
    homes = {
        "gamma": ("objective", objective, ("logdet",)),
        "alpha": ("objective", objective, ("logdet",)),
        "epsilon": ("method", method, _EPSILON_METHODS),
        "window_points": ("method", method, STREAM_METHODS),
        "window_seconds": ("method", method, STREAM_METHODS),
    }
    for name, (kind, chosen, valid) in homes.items():
        if name in given and chosen not in valid:
            raise InvalidInputError(f"{name} does not apply to {kind} {chosen}; it applies to {', '.join(valid)}")
    if "window_points" in given and "window_seconds" in given:
        raise InvalidInputError("give window_points or window_seconds, not both")
