"""Makes a numbered batch count once, however often it is sent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from epitomize_server import limits
from epitomize_server.errors import OverloadedError, SequenceError

REPEATS = 64
KEPT_SECONDS = 24 * 3600
KEPT_SECONDS_WHEN_FULL = 15 * 60


class Stamp(NamedTuple):
    """A producer's number, and a fingerprint of what it sent under it."""

    producer: str
    seq: int
    fingerprint: str

    @classmethod
    def of(cls, producer: str | None, seq: int | None, fingerprint: Callable[[], str]) -> "Stamp | None":
        """Return the stamp of a request, or None if it has no number."""
        return None if producer is None or seq is None else cls(producer, seq, fingerprint())


class Run(NamedTuple):
    """A producer's next number, when it last wrote, and the fingerprints of its last numbers."""

    expected_seq: int
    time: float
    fingerprints: list[str]


@dataclass
class Producers:
    """The runs of one stream's producers, least recent first."""

    runs: dict[str, Run] = field(default_factory=dict)

    def is_repeat(self, stamp: Stamp, now: float) -> bool:
        """Whether this was counted already. Refuses what is neither that nor the producer's next number."""
        expected, _, fingerprints = self.runs.get(stamp.producer) or self._new_run(now)
        age = expected - stamp.seq
        if age == 0:
            return False
        if age < 0:
            cause = "leaves a gap"
        elif age > len(fingerprints):
            cause = f"is older than its last {REPEATS} numbers"
        elif fingerprints[-age] != stamp.fingerprint:
            cause = "was used for other content"
        else:
            return True
        message = f"seq {stamp.seq} of producer {stamp.producer!r} {cause}; the next is {expected}"
        raise SequenceError(message, expected_seq=expected)

    def count(self, stamp: Stamp, now: float) -> Run:
        """Use up a number that `is_repeat` found to be the next."""
        earlier = self.runs[stamp.producer].fingerprints if stamp.seq else []
        run = Run(stamp.seq + 1, now, [*earlier[1 - REPEATS :], stamp.fingerprint])
        self.restore({stamp.producer: run})
        return run

    def restore(self, runs: dict[str, Any]) -> None:
        """Take over runs that were stored, forgetting the same idle ones as their writer did."""
        for producer, values in runs.items():
            self.runs.pop(producer, None)
            run = self.runs[producer] = Run(*values)
            while self._idle_seconds(run.time) > KEPT_SECONDS or len(self.runs) > limits.PRODUCERS:
                del self.runs[next(iter(self.runs))]

    def _new_run(self, now: float) -> Run:
        if len(self.runs) >= limits.PRODUCERS and self._idle_seconds(now) < KEPT_SECONDS_WHEN_FULL:
            raise OverloadedError(f"the stream has {limits.PRODUCERS:,} recent producers; send more batches under each")
        return Run(0, now, [])

    def _idle_seconds(self, now: float) -> float:
        """How long the least recent producer has been silent."""
        return now - next(iter(self.runs.values())).time
