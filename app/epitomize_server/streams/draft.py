"""Changes to a stream, made on a copy, and what must be stored for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from epitomize import ConflictError, Settings, Summarizer
from epitomize_server import limits
from epitomize_server.errors import NotFoundError, TooLargeError
from epitomize_server.streams import state
from epitomize_server.streams.delivery import Delivery
from epitomize_server.streams.producers import Producers, Run, Stamp
from epitomize_server.streams.state import Extent, State
from epitomize_server.work import check_size, scores_of

# Below this, a snapshot's fixed cost matters more than the log's size.
_SMALL_LOG_BYTES = 32_768


class Source(Protocol):
    """What can be merged into a stream, such as another's `State`."""

    @property
    def summarizer(self) -> Summarizer: ...

    @property
    def metadata(self) -> dict[str, Any] | None: ...


@dataclass(frozen=True)
class Commit:
    """The arguments of one write to the store, and the state once that has given it a token."""

    info: dict[str, Any]
    snapshot: bytes | None
    entry: bytes
    state: Callable[[str], State]


class Draft:
    """The changes that share a commit. A method that raises has changed nothing."""

    def __init__(self, name: str, before: State | None, now: float) -> None:
        self._name = name
        self._before = before
        self._now = now
        self._summarizer = before.summarizer.copy() if before else None
        self._producers = Producers(before.producers.runs.copy() if before else {})
        self._metadata = before.metadata if before else None
        self._added: list[Delivery] = []
        self._runs: dict[str, Run] = {}
        self._needs_snapshot = False

    def create(self, settings: Settings, metadata: dict[str, Any] | None) -> bool:
        """Make the stream exist with these settings, and say whether it is new. Metadata is set once."""
        is_new = self._summarizer is None
        if self._summarizer is None:
            check_size(settings, 1)
            self._adopt(Summarizer(**settings.to_dict()))
        elif (held := self._summarizer.settings) != settings:
            asked = settings.to_dict()
            clashes = [f"{key} {value}, not {asked[key]}" for key, value in vars(held).items() if value != asked[key]]
            raise ConflictError(f"stream {self._name!r} exists with {'; '.join(clashes)}")
        self._check_metadata(metadata)
        if metadata is not None and self._metadata is None:
            self._metadata, self._needs_snapshot = metadata, True
        return is_new

    def add(self, delivery: Delivery) -> dict[str, Any]:
        """Add a batch unless it is a repeat, creating the stream if need be, and return the receipt."""
        batch, _, stamp, score = delivery
        summarizer = Summarizer() if self._summarizer is None else self._summarizer
        repeat = self._is_repeat(stamp)
        if summarizer.width is None:
            check_size(summarizer.settings, batch.vectors.shape[1])
        scores = {"scores": scores_of(summarizer, batch, self._now)} if score else {}
        if not repeat:
            summarizer.add(batch, now=self._now)
            self._summarizer = summarizer
            self._added.append(delivery)
            self._count(stamp)
        return self._receipt(len(batch), repeat) | scores

    def merge(self, sources: Sequence[Source] | NotFoundError, stamp: Stamp | None) -> dict[str, Any]:
        """Merge other streams in, and return the receipt. A repeat stands even if a source has gone since."""
        if self._is_repeat(stamp):
            return self._receipt(0, repeat=True)
        if isinstance(sources, NotFoundError):
            raise sources
        is_new = self._summarizer is None
        merged = Summarizer(**vars(sources[0].summarizer.settings)) if is_new else self._existing().copy()
        seen = merged.seen
        check_size(merged.settings, max(source.summarizer.width or 1 for source in sources))
        merged.merge(*(source.summarizer for source in sources))
        self._adopt(merged)
        self._count(stamp)
        if is_new and all(source.metadata == sources[0].metadata for source in sources):
            self._metadata = sources[0].metadata
        return self._receipt(merged.seen - seen)

    def take_in(self, source: Source, stamp: Stamp | None) -> dict[str, Any]:
        """Merge in points that were summarized apart, with their metadata, and return the receipt."""
        if self._is_repeat(stamp):
            return self._receipt(0, repeat=True)
        self._check_metadata(source.metadata)
        if self._summarizer is not None and self._summarizer.width is not None:
            self.merge([source], None)
        else:
            check_size(source.summarizer.settings, source.summarizer.width or 1)
            self.create(source.summarizer.settings, None)
            self._adopt(source.summarizer.copy())  # A merge would tune again, and differ from the source's summary.
        self._metadata = self._metadata if source.metadata is None else source.metadata
        self._count(stamp)
        return self._receipt(source.summarizer.seen)

    def replace(self, summarizer: Summarizer) -> bool:
        """Put an imported summarizer in the stream's place, and say whether the stream is new."""
        is_new = self._summarizer is None
        check_size(summarizer.settings, summarizer.width or 1)
        self._adopt(summarizer.copy())
        return is_new

    def alter(self, change: Callable[[Summarizer], Any]) -> Any:
        """Make any change that the log cannot replay, and return its value."""
        summarizer = self._existing().copy()
        value = change(summarizer)
        self._adopt(summarizer)
        return value

    def seal(self) -> Commit | None:
        """Return what to store: a log entry, or a snapshot once the log would outgrow that. None if nothing."""
        if not self._added and not self._needs_snapshot:
            return None
        summarizer, before = self._existing(), self._before
        info = state.describe(summarizer, self._now)
        if before and (entry := self._log_entry(before)):
            snapshot, base, extent, engine_bytes = None, before.base, before.extent.plus(entry), before.engine_bytes
        else:
            snapshot, base, engine_bytes = summarizer.to_bytes(), None, summarizer.nbytes
            if len(snapshot) > limits.STATE_BYTES and summarizer.seen > (before.summarizer.seen if before else 0):
                raise TooLargeError(f"with its ids and payloads the stream would pass {limits.STATE_BYTES:,} bytes")
            entry = state.pack_first_entry(self._producers.runs, self._metadata)
            extent = Extent(len(snapshot) + len(entry))

        def committed(token: str) -> State:
            return State(token, base or token, extent, summarizer, self._producers, self._metadata, info, engine_bytes)

        return Commit(info, snapshot, entry, committed)

    def _log_entry(self, before: State) -> bytes | None:
        size = before.extent.snapshot_bytes
        # Near the limit, only a snapshot tells whether the stream still fits.
        room = min(max(size, _SMALL_LOG_BYTES), limits.STATE_BYTES - size) - before.extent.log_bytes
        # The estimate saves packing a large batch only to find that it does not fit.
        if self._needs_snapshot or sum(delivery.nbytes for delivery in self._added) > room:
            return None
        entry = state.pack_entry(before.token, self._now, [delivery.batch for delivery in self._added], self._runs)
        return entry if len(entry) <= room else None

    def _existing(self) -> Summarizer:
        if self._summarizer is None:
            raise missing(self._name)
        return self._summarizer

    def _adopt(self, summarizer: Summarizer) -> None:
        self._summarizer, self._needs_snapshot = summarizer, True

    def _check_metadata(self, metadata: dict[str, Any] | None) -> None:
        if metadata is not None and self._metadata not in (None, metadata):
            raise ConflictError(f"stream {self._name!r} exists with other metadata")

    def _receipt(self, count: int, repeat: bool = False) -> dict[str, Any]:
        return {"accepted": 0 if repeat else count, "seen": self._existing().seen, "duplicate": repeat}

    def _is_repeat(self, stamp: Stamp | None) -> bool:
        return stamp is not None and self._producers.is_repeat(stamp, self._now)

    def _count(self, stamp: Stamp | None) -> None:
        if stamp:
            self._runs[stamp.producer] = self._producers.count(stamp, self._now)


def missing(name: str) -> NotFoundError:
    """Build the error for a stream that is not there."""
    return NotFoundError(f"there is no stream named {name!r}")
