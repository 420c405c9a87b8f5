"""The streaming summarizer."""

import reprlib
from dataclasses import replace
from typing import Any

import numpy as np

from epitomize import checks, container
from epitomize.backdrop import Backdrop
from epitomize.batch import Batch, checked_id
from epitomize.blas import one_blas_thread
from epitomize.compiled import Ints
from epitomize.errors import ConflictError, UnknownPointError
from epitomize.metric import Metric
from epitomize.neighbours import nearest
from epitomize.offline.pool import Pool
from epitomize.panes import Panes
from epitomize.points import Id, Points
from epitomize.reading import Reading
from epitomize.scores import Scores
from epitomize.settings import BLOCK_SIZE, MAX_K, MAX_WIDTH, Settings
from epitomize.summary import Summary
from epitomize.threads import using
from epitomize.vectors import Columns, chunks

_MAGIC = b"EPITOMZ\x00"
_FORMAT_VERSION = 1
_MAX_MERGED = 2**53


class Summarizer:
    """Keeps the k points that best represent a stream of vectors, in one pass and bounded memory.

    The result depends on the points and their order, never on batching, reads, or saving and loading. Memory is
    O((k + sample_size + block_size) · d + k²) with the default method. Threads may read and `copy` a
    summarizer together, but one that changes it must be alone.

    Parameters
    ----------
    k : the size of the summary, 1 to 4,096 (default 50)
    block_size : how many points are processed together, up to 1,024
    **settings : `objective`, `method`, `gamma`, `alpha`, `scale`, `epsilon`, `window_points`, `window_seconds`,
        `sample_size` and `seed`. See `Settings`.

    Examples
    --------
    >>> stream = Summarizer(k=2)
    >>> stream.add([[0.0], [0.1], [0.2], [9.0]], ids=["a", "b", "c", "d"])
    >>> stream.summary().ids, stream.summary().shares.tolist()
    (['a', 'd'], [0.75, 0.25])
    """

    _panes: Panes
    _pins: Points
    _adopted: Points

    def __init__(self, k: int | None = None, *, block_size: int = BLOCK_SIZE, **settings: Any) -> None:
        self.settings = Settings.of(k=k, **settings)
        self.seen = 0
        self._columns: Columns | None = None
        self._reading: tuple[float | None, Reading] | None = None
        self._start(0, checks.integer("block_size", block_size, 1, BLOCK_SIZE))

    @property
    def width(self) -> int | None:
        """The length of the stream's vectors, once one has arrived."""
        return self._panes.width or None

    @property
    def nbytes(self) -> int:
        """About how much memory the state takes."""
        return self._pins.nbytes + self._adopted.nbytes + sum(each.nbytes for each in self._panes.sketches.values())

    def add(
        self,
        X: Any,
        ids: Any = None,
        payloads: Any = None,
        times: Any = None,
        pinned: Any = None,
        now: float | None = None,
        *,
        threads: int = 1,
    ) -> None:
        """Add all rows or, if one is refused or the call is interrupted, none. A memory map is read in blocks.

        Parameters
        ----------
        X : (n, d) array-like, data frame or `Batch`
        ids : n strings or integers. The default is the position in the stream. Points may share an id.
        payloads : n JSON values, returned with the exemplars
        times : n times in epoch seconds
        pinned : n flags, or row numbers
        now : the clock, in epoch seconds, for `window_seconds` on points without times
        threads : how many may share the work, for log-det's `swap`. The result is the same. It pays on large batches.
        """
        with using(threads, applies=(self.settings.objective, self.settings.method) == ("logdet", "swap")):
            twin = self.copy()  # Not even Ctrl-C may leave half a batch.
            twin._add(self._fitted(Batch.of(X, ids, payloads, times, pinned)), now)
        vars(self).update(vars(twin))

    @one_blas_thread
    def summary(self, k: int | None = None, known: Any = None, now: float | None = None) -> Summary:
        """Return the exemplars. Reading changes nothing.

        Parameters
        ----------
        k : return only the first k, with shares and value of their own
        known : for coverage, rows that are labelled already. They take no slots, and the picks complement them.
        now : the clock, as for `add`
        """
        k = None if k is None else checks.integer("k", k, 1, MAX_K)
        reading = self._read(now)
        if known is not None:
            rows = Batch.known_rows(known, self.settings, self.width, self._columns)
            reading = replace(reading, backdrop=replace(reading.backdrop, known=rows))
        return reading.backdrop.summarize(reading.exemplars, len(reading.pins), k)

    @one_blas_thread
    def score(self, X: Any, now: float | None = None) -> Scores:
        """Return each row's nearest exemplar, the distance to it and its novelty. The rows are not added."""
        batch = self._fitted(Batch.of(X))
        batch.check_directions(self.settings)
        reading, count = self._read(now), len(batch)
        scores = Scores(np.empty(count, dtype=object), np.full(count, np.nan), np.full(count, np.nan))
        exemplars, metric = reading.exemplars, reading.backdrop.metric
        targets, ids = metric.embed(exemplars.vectors), np.array(exemplars.ids, dtype=object)
        for start, part in chunks(batch.vectors) if len(exemplars) else ():
            rows, coordinates = slice(start, start + len(part)), metric.embed(part)
            owners, squared = nearest(coordinates, targets)
            scores.nearest[rows], scores.distance[rows] = ids[owners], np.sqrt(squared)
            scores.novelty[rows] = reading.novelty.of(coordinates)
        return scores

    def sample(self, now: float | None = None) -> Points:
        """Return the uniform sample of the stream or its window, in the order that the points came."""
        return self._read(now).sketch.sample.points.in_order()

    @one_blas_thread
    def retained(self, now: float | None = None) -> Points:
        """Return the exemplars, and then every other point that is retained."""
        reading = self._read(now)
        return Points.union([reading.exemplars, self._pins, self._held(now).in_order()])

    def metric(self, now: float | None = None) -> Metric:
        """Return the scale and γ in force, whose `embed` gives the coordinates in which distances are measured."""
        return self._read(now).backdrop.metric

    def held_indices(self) -> Ints:
        """Return the position of every point that a later summary could hold, for those who keep rows themselves."""
        return np.concatenate([self._pins.indices, self._adopted.indices, self._panes.held().indices])

    def holds(self, point_id: Id, now: float | None = None) -> bool:
        """Whether a retained point has this id."""
        point_id = checked_id(point_id)
        return bool(self._pins.named(point_id).any() or self._held(now).named(point_id).any())

    @one_blas_thread
    def pin(self, point_id: Id, now: float | None = None) -> None:
        """Give a retained point a slot until it is unpinned or removed, even after it has left the window.

        If points share the id, it is the latest exemplar among them or, without one, the latest of all.
        """
        point_id = checked_id(point_id)
        if self._pins.named(point_id).any():
            return
        for points in self._read(now).exemplars, self._held(now):
            if (named := points.named(point_id)).any():
                self.settings.check_pins(len(self._pins) + 1)
                self._set_pins(Points.join([self._pins, points.take(named).in_order()[-1:]]))
                return
        raise _unknown(point_id)

    def unpin(self, point_id: Id, now: float | None = None) -> None:
        """Free the slots of the points with this id. They stay only if they are retained on their merits."""
        if not self.holds(point_id, now):
            raise _unknown(point_id)
        self._set_pins(self._pins.take(~self._pins.named(point_id)))

    def remove(self, point_id: Id) -> None:
        """Forget every point with this id, wherever it is held, and refill its slot. `seen` stays as it is."""
        point_id = checked_id(point_id)
        pinned, adopted = self._pins.named(point_id), self._adopted.named(point_id)
        if not (self._panes.forget(point_id) or pinned.any() or adopted.any()):
            raise _unknown(point_id)
        self._adopted = self._adopted.take(~adopted)
        self._set_pins(self._pins.take(~pinned))

    def merge(self, *others: "Summarizer") -> None:
        """Take in other streams, as if their points had come after this one's. They do not change.

        All settings but the seed must agree. Positions and default ids are offset by the count seen before.
        """
        self._check_mergeable(others)
        others = tuple(other for other in others if other.width)
        if not others:
            return
        panes = self._panes if self.width else Panes(self.settings, others[0]._panes.width, self._panes.block)
        offsets = np.cumsum([self.seen, *(other.seen for other in others)]).tolist()
        panes.merge([(other._panes, offset) for other, offset in zip(others, offsets, strict=False)])
        if self.width is None:
            self._start(panes.width, panes.block)
        pins = [other._pins.shifted(offset) for other, offset in zip(others, offsets, strict=False)]
        self._panes, self.seen = panes, offsets[-1]
        self._columns = next(filter(None, (each._columns for each in (self, *others))), None)
        self._set_pins(Points.join([self._pins, *pins]))

    def pool(self, now: float | None = None) -> Pool:
        """Return all that is retained as candidates for an offline search, which later changes leave alone."""
        return self.copy()._read(now).pool

    @one_blas_thread
    def adopt(self, points: Points, now: float | None = None) -> bool:
        """Keep a set that was found in `pool()` if it improves the summary, and return whether it does.

        Points that have gone meanwhile stay gone, and those that have arrived compete with the set.
        """
        reading, held = self._read(now), self._held(now)
        if points.vectors.shape[1] != self.width:
            return False
        _, own, theirs = np.intersect1d(held.indices, points.indices, return_indices=True)
        adopted = held.take(own[(held.vectors[own] == points.vectors[theirs]).all(axis=1)][: self.settings.k])
        rival, value = replace(reading, adopted=adopted), reading.backdrop.value
        improves = value(rival.exemplars.vectors) > value(reading.exemplars.vectors) + 1e-12
        if improves:
            self._adopted, self._reading = adopted, None
        return improves

    def copy(self) -> "Summarizer":
        """Return a summarizer that goes on as this one would. It is cheap: state is shared until it changes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _panes=self._panes.copy(), _reading=None)
        return twin

    def to_bytes(self) -> bytes:
        """Return a versioned snapshot, which holds arrays and JSON only."""
        content = {
            "settings": self.settings.to_dict(),
            "seen": self.seen,
            "width": self._panes.width,
            "block_size": self._panes.block,
            "columns": self._columns,
            "pins": self._pins.to_tree(),
            "adopted": self._adopted.to_tree(),
            "panes": self._panes.to_tree(),
        }
        return container.pack(_MAGIC, _FORMAT_VERSION, content)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Summarizer":
        """Return a summarizer that goes on exactly as the saved one would, or raise `SnapshotError`."""
        with container.unpack(_MAGIC, _FORMAT_VERSION, data) as tree:
            stream = cls(block_size=tree["block_size"], **tree["settings"])
            width = checks.integer("width", tree["width"], 0, MAX_WIDTH)
            stream._start(width, stream._panes.block)
            stream.seen = checks.integer("seen", tree["seen"], min(width, 1), 2**62 if width else 0)
            if width:
                stream._pins, stream._adopted = (
                    Points.from_tree(tree[key], width, stream.settings.k) for key in ("pins", "adopted")
                )
                stream._panes.load(tree["panes"])
                stream._columns = tree["columns"] and Columns.checked(tree["columns"], width)
            return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        k, objective, method = self.settings.k, self.settings.objective, self.settings.method
        return f"Summarizer({k=}, {objective=}, {method=}, seen={self.seen})"

    def _start(self, width: int, block: int) -> None:
        self._panes = Panes(self.settings, width, block)
        self._pins = self._adopted = Points.blank(0, width)

    def _add(self, batch: Batch, now: float | None) -> None:
        batch.check_for(self.settings, pins=len(self._pins))
        if not len(batch):
            return
        self._panes.check_times(batch, now)
        if self.width is None:
            self._start(batch.vectors.shape[1], self._panes.block)
        self._columns = self._columns or batch.columns
        arrivals = self._panes.add(batch, self.seen, now)
        self.seen += len(batch)
        if len(self._adopted):
            self._adopted = self._panes.live(self._adopted, self._panes.cutoff(now))
        if batch.pinned is not None:
            self._pins = Points.join([self._pins, arrivals.take(batch.pinned_rows())])

    def _fitted(self, batch: Batch) -> Batch:
        return batch if self.width is None else batch.aligned(self.width, self._columns)

    def _set_pins(self, pins: Points) -> None:
        self._pins, self._reading = pins.in_order(), None

    def _held(self, now: float | None) -> Points:
        return self._panes.live(Points.join([self._adopted, self._panes.held()]), self._panes.cutoff(now))

    def _read(self, now: float | None) -> Reading:
        cutoff = self._panes.cutoff(now)
        cached = self._reading
        if cached is None or cached[0] != cutoff:
            sketch = self._panes.settled(cutoff)
            adopted = self._panes.live(self._adopted, cutoff)
            backdrop = Backdrop(self.settings, sketch.metric, sketch.sample, self.seen, self._columns)
            cached = self._reading = cutoff, Reading(sketch, self._pins, adopted, backdrop)
        return cached[1]

    def _check_mergeable(self, others: tuple["Summarizer", ...]) -> None:
        for other in others:
            if not isinstance(other, Summarizer):
                raise checks.refusal("a stream to merge", "a Summarizer", other)
            for name, own in self.settings.to_dict().items():
                if name != "seed" and own != (theirs := getattr(other.settings, name)):
                    raise ConflictError(
                        f"cannot merge a stream whose {name} is {theirs!r} into one where it is {own!r}"
                    )
        everyone = (self, *others)
        if len(set(map(id, everyone))) < len(everyone):
            raise ConflictError("cannot merge a stream into itself, or twice")
        if len(widths := {each.width for each in everyone if each.width}) > 1:
            raise ConflictError(f"cannot merge streams of different widths: {sorted(widths)}")
        if len({each._columns.names for each in everyone if each._columns}) > 1:
            raise ConflictError("cannot merge streams whose columns differ in name or order")
        if sum(each.seen for each in everyone) > _MAX_MERGED:
            raise ConflictError(f"cannot merge streams of over {_MAX_MERGED:,} points in all")
        self.settings.check_pins(sum(len(each._pins) for each in everyone))


def _unknown(point_id: Id) -> UnknownPointError:
    return UnknownPointError(f"no retained point has the id {reprlib.repr(point_id)}")
