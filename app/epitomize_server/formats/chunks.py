"""Rows of a user's file as a batch, under the limits that hold for any other."""

import pyarrow as pa

from epitomize import Batch
from epitomize_files import Chunk, Plan
from epitomize_files.payloads import without
from epitomize_server.formats import arrow_values, bounds


def checked_batch(chunk: Chunk, plan: Plan) -> Batch:
    """Return the rows as a stream stores them, unless an id or a payload is too long."""
    payloads = without(chunk.payloads, plan.vector_only)
    if isinstance(payloads, pa.Table):
        rows = payloads.to_struct_array().combine_chunks()
        payloads = arrow_values.Rows(arrow_values.bounded(rows, bounds.check_payload_sizes), b"")
    elif payloads is not None:
        payloads = list(payloads)
    batch = Batch.of(chunk.vectors, chunk.ids, payloads, chunk.times)
    if isinstance(payloads, list):
        bounds.check_payloads(payloads)
    bounds.check_ids(chunk.ids if isinstance(chunk.ids, list) else ())
    return batch
