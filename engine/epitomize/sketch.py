"""The state of one stream or pane: it joins the buffer, the sample, the metric and the selector."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from epitomize import bandwidth, checks
from epitomize.blas import one_blas_thread
from epitomize.compiled import Floats
from epitomize.container import Tree
from epitomize.metric import Metric
from epitomize.points import Points, Source
from epitomize.ranges import Ranges
from epitomize.remains import Remains
from epitomize.sample import Sample
from epitomize.settings import SIEVE_METHODS, Settings
from epitomize.streaming.buffered import BufferedGreedy
from epitomize.streaming.distinct import FirstDistinct
from epitomize.streaming.selector import Selector
from epitomize.streaming.swap import ANY_VALUE, Swap
from epitomize.streaming.thresholds import Thresholds

_SPAN_VALUES = 1 << 20
"""Blocks go to the kernels in spans of about this many values, which bounds any temporary copy."""

_MAX_REVIEW_GAP = 1 << 22
_FIRST_REFACTORIZATION = 1 << 16


class _Tolerance(NamedTuple):
    """The least and most factors by which a range, or the exemplars' shortfall, may move before tuning again."""

    scale: tuple[float, float]
    shortfall: tuple[float, float]


_STRICT = _Tolerance(scale=(1 / 1.25, 1.25), shortfall=(2 / 3, 5 / 3))
"""This keeps the exemplars' score between 0.75 and 0.9."""

_LOOSE = _Tolerance(scale=(1 / 16, 1.5), shortfall=(1 / 3, 2))
"""For panes: a young one is narrower than its window, and every read tunes afresh anyway."""


class Sketch:
    """Takes points in blocks that are cut by position, so that batching cannot change the result.

    Attributes
    ----------
    warm : whether `metric` was tuned, here or on an earlier pane
    swap : the selector of the default method. Other log-det methods run one too if γ is automatic, to tune it.
    other : the selector of any other method. For those that choose from the sample it is only a reserve.
    """

    def __init__(self, settings: Settings, width: int, block: int, seed: int, metric: Metric | None = None) -> None:
        self.settings, self.width, self.block = settings, width, block
        self.metric, self.warm = metric or Metric.unscaled(settings, width), metric is not None
        self._tolerance = _LOOSE if settings.windowed else _STRICT
        self._nothing = Points.blank(0, width)
        self.sample = Sample(self._nothing, settings.sample_size, seed)
        self.ranges = Ranges.empty(width) if settings.scale == "range" else None
        self.swap: Swap | None = None
        self.other: Selector | None = None
        self._fit: bandwidth.Fit | None = None
        self._buffer: list[Points] = []
        self._buffered = 0
        self._next_review = 0
        self._shared = False

    def add(self, source: Source) -> None:
        """Take rows. Whole blocks are read where they lie, and only the rest is copied."""
        head = min(len(source), -self._buffered % self.block)
        tail = len(source) - (len(source) - head) % self.block
        self._hold(source, 0, head)
        if self._buffered == self.block:
            self._flush()
        if head < tail:
            self._process(source[head:tail])
        self._hold(source, tail, len(source))

    @one_blas_thread
    def finish(self) -> None:
        """Process all that waits, in the buffer and in the line of `swap`."""
        self._flush()
        if self.swap and self.swap.finish() and not self._suits():
            self._retune(self._nothing)

    def settled(self) -> "Sketch":
        """Return a sketch with nothing waiting, for reading. This one does not change."""
        if not (self._buffered or (self.swap and len(self.swap.line()))):
            return self
        twin = self.copy()
        twin.finish()
        return twin

    def picks(self) -> Points:
        """Return the selector's best set."""
        selector = self.other or self.swap
        return selector.picks() if selector else self._nothing

    def contenders(self) -> list[Points]:
        """Return the selector's sets that may be the best once they are topped up."""
        return self.other.contenders() if self.other else [self.picks()]

    def remains(self) -> Remains:
        """Return all that is retained."""
        best = self.swap.picks() if self.swap else self.picks()
        spare = self.swap.line() if self.swap else self._nothing
        if self.other:
            spare = Points.join([self.other.held(), spare])
        return Remains(best, spare, self._waiting(), self.sample, self.ranges)

    @one_blas_thread
    def successor(self, parts: Sequence[Remains]) -> "Sketch":
        """Return a new sketch of these remains together, with a fresh scale and a γ that starts from this one's."""
        remains = Remains.merged(parts)
        heir = Sketch(self.settings, self.width, self.block, self.sample.seed, self.metric if self.warm else None)
        heir.sample = remains.sample
        heir.sample.seed = self.sample.seed
        heir.ranges = remains.ranges and remains.ranges.absorb(remains.waiting)[0]
        heir.sample.add(remains.waiting)
        heir._rebuild(remains.best, [remains.spare, remains.waiting], rescale=True)
        return heir

    def copy(self) -> "Sketch":
        """Return a copy that can go on alone. The large parts are shared until either processes a block."""
        self._shared = True
        twin = object.__new__(Sketch)
        vars(twin).update(vars(self), _buffer=self._buffer.copy())
        return twin

    @property
    def nbytes(self) -> int:
        """About how much memory the sketch takes."""
        return sum(part.nbytes for part in (self.sample, self.swap, self.other, *self._buffer) if part)

    def to_tree(self) -> Tree:
        """Return the saved form."""
        parts: dict[str, Metric | Sample | Ranges | Selector | None] = {
            "metric": self.metric,
            "sample": self.sample,
            "ranges": self.ranges,
            "swap": self.swap,
            "other": self.other,
        }
        return {name: part and part.to_tree() for name, part in parts.items()} | {
            "waiting": self._waiting().to_tree(),
            "fit": self._fit and asdict(self._fit),
            "warm": self.warm,
            "next_review": self._next_review,
        }

    @classmethod
    def from_tree(cls, tree: Tree, settings: Settings, width: int, block: int) -> "Sketch":
        """Check and load what `to_tree` returned."""
        sketch = cls(settings, width, block, 0, Metric.from_tree(tree["metric"], settings, width))
        sketch.warm = bool(tree["warm"])
        sketch.sample = Sample.from_tree(tree["sample"], width, settings.sample_size)
        sketch.ranges = sketch.ranges and Ranges.from_tree(tree["ranges"], width)
        waiting = Points.from_tree(tree["waiting"], width, block - 1)
        sketch._buffer, sketch._buffered = [waiting], len(waiting)
        sketch._next_review = checks.integer("next_review", tree["next_review"], 0, 2**63)
        if sketch._next_review:
            sketch._start_selectors()
            for name, selector in ("swap", sketch.swap), ("other", sketch.other):
                if selector:
                    selector.load(tree[name])
            if sketch._tunes_gamma:
                sketch._fit = bandwidth.Fit(int(tree["fit"]["size"]), float(tree["fit"]["shortfall"]))
        return sketch

    @property
    def _tunes_gamma(self) -> bool:
        return self.settings.objective == "logdet" and self.settings.gamma is None

    @property
    def _scale_limits(self) -> Floats:
        return np.outer(self._tolerance.scale, self.metric.divisors)

    def _hold(self, source: Source, start: int, stop: int) -> None:
        if start < stop:
            self._buffer.append(source.take(np.arange(start, stop)))
            self._buffered += stop - start

    def _flush(self) -> None:
        waiting, self._buffer, self._buffered = self._waiting(), [], 0
        self._process(waiting)

    def _waiting(self) -> Points:
        if len(self._buffer) > 1:
            self._buffer = [Points.join(self._buffer)]
        return self._buffer[0] if self._buffer else self._nothing

    @one_blas_thread
    def _process(self, source: Source) -> None:
        if self._shared:
            self.sample, self._shared = self.sample.copy(), False
            self.swap, self.other = self.swap and self.swap.copy(), self.other and self.other.copy()
        start = 0
        while start < len(source):
            rows = min(self._next_review - self.sample.count, _SPAN_VALUES // self.width)
            start += self._advance(source[start : start + max(1, -(-rows // self.block)) * self.block])

    def _advance(self, span: Source) -> int:
        """Take blocks up to the first that calls for tuning or a review, do that, and return the rows taken."""
        ranges, steady = self.ranges, len(span) if self._next_review else 0
        if ranges and steady:
            ranges, steady = ranges.absorb(span, self.sample.count, self.block, self._scale_limits)
        taken = span[: self._offer(span[:steady]) if steady else self.block]
        self.ranges = ranges if steady == len(taken) == len(span) else self.ranges and self.ranges.absorb(taken)[0]
        self.sample.add(taken)
        if not steady or not self._suits() or (self.sample.count >= self._next_review and not self._review()):
            self._retune(taken[(len(taken) - 1) // self.block * self.block :])
        return len(taken)

    def _retune(self, last_block: Source) -> None:
        remains, all_sampled = self.remains(), self.sample.count <= self.sample.capacity
        recent = [] if all_sampled else [last_block.take(np.arange(len(last_block)))]
        self._rebuild(remains.best, [remains.spare, *recent], rescale=not self.warm)

    def _offer(self, span: Source) -> int:
        if self.swap:
            band = self._fit.band(self.swap.state, self._tolerance.shortfall) if self._fit else ANY_VALUE
            span = span[: self.swap.offer_within(span, self.block, band)]
        if self.other:
            self.other.offer(span, self.block)
        return len(span)

    def _suits(self) -> bool:
        if not (self.swap and self._fit):
            return True
        return self._fit.holds(self.swap.state, self.settings.k, self._tolerance.shortfall)

    def _review(self) -> bool:
        """Offer the sample again, which repairs what drift has cost, and return whether the metric still suits."""
        self._plan_review()
        if self.swap:
            if self.sample.count >= _FIRST_REFACTORIZATION:
                self.swap.refactorize()
            self.swap.feed(self.sample.points)
        self.ranges = self.ranges and self.ranges.judged_by(self.sample.points.vectors)
        return self._suits() and not (self.ranges and self.ranges.moved(self.sample.count, self._scale_limits))

    def _plan_review(self) -> None:
        count = self.sample.count
        self._next_review = count + min(max(3 * count, 7 * self.block), _MAX_REVIEW_GAP)

    def _rebuild(self, best: Points, others: list[Points], *, rescale: bool) -> None:
        """Tune the metric, and feed new selectors all that is retained, starting with the best set."""
        if self.ranges:
            self.ranges = self.ranges.judged_by(self.sample.points.vectors)
            if rescale or self.ranges.moved(self.sample.count, self._scale_limits):
                origin, divisors = self.ranges.scale(self.sample.count)
                self.metric = replace(self.metric, origin=origin, divisors=divisors)
        self._reselect(best.in_order(), Points.union([*others, self.sample.points], ordered=True))
        self.warm = True
        if self.sample.count >= self._next_review:
            self._plan_review()

    def _reselect(self, best: Points, rest: Points) -> None:
        tuned = None
        if self._tunes_gamma:
            if not self.warm:
                self.metric = replace(self.metric, gamma=bandwidth.first_guess(self.metric.embed(rest.vectors)))
            tuned, self._fit = bandwidth.settle(self.settings, self.metric, best, rest)
            self.metric = tuned.metric
        self._start_selectors()
        self.swap = tuned or (self.swap and self.swap.feed(best, rest))
        self.other = self.other and self.other.feed(best, rest)

    def _start_selectors(self) -> None:
        settings, metric = self.settings, self.metric
        if settings.samples:
            self.other = FirstDistinct(settings, metric)
        elif settings.method == "buffered_greedy":
            self.other = BufferedGreedy(settings, metric)
        elif settings.method in SIEVE_METHODS:
            self.other = Thresholds(settings, metric)
        self.swap = Swap(settings, metric) if self.other is None or self._tunes_gamma else None
