"""A user's file as a summarizer, read as the command line reads it and under the service's limits."""

import io
from typing import Any, NamedTuple

from epitomize import ConflictError, EpitomizeError, Settings, Summarizer
from epitomize_files import Plan, Reader, ReadOptions, Source
from epitomize_server import limits
from epitomize_server.errors import TooLargeError
from epitomize_server.formats import bounds
from epitomize_server.formats.chunks import checked_batch
from epitomize_server.streams.state import State
from epitomize_server.work import check_size, check_work


class Upload(NamedTuple):
    """A file's own summarizer, and the metadata that its stream must have or take."""

    summarizer: Summarizer
    metadata: dict[str, Any] | None
    notes: list[str]


def summarize(
    body: bytes, filename: str, written: dict[str, Any], name: str, k: int | None, held: State | None
) -> Upload:
    """Read a file for the stream `name`, under the settings and column plan that it has if it is `held`."""
    settings = held.summarizer.settings if held else Settings.of(k=k)
    if k not in (None, settings.k):
        raise ConflictError(f"stream {name!r} exists with k {settings.k}, not {k}")
    stored = Plan.from_metadata(held.metadata) if held else None
    source = Source(filename, io.BytesIO(body))
    with Reader([source], ReadOptions(**written, max_bytes=limits.UPLOAD_BYTES), plan=stored) as reader:
        plan, summarizer = reader.plan, Summarizer(**settings.to_dict())
        if held is None:
            metadata: dict[str, Any] | None = plan.to_metadata()
        else:
            metadata = held.metadata if stored else plan.metadata_for(name, held.summarizer.width, held.metadata)
        check_size(settings, plan.width)
        notes = [reader.describe()]
        for chunk in reader:
            check_work((summarizer.seen + len(chunk)) * plan.width * settings.k, "send it with epitomize push")
            try:
                summarizer.add(checked_batch(chunk, plan))
            except (EpitomizeError, TooLargeError) as error:
                raise type(error)(f"{filename}: counting from row {summarizer.seen}, {error}") from None
        return Upload(summarizer, bounds.checked_metadata(metadata), notes + reader.remarks())
