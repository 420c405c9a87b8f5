"""Reading made-up files whole."""

import io
from types import SimpleNamespace

import numpy as np
import pyarrow.feather
import pyarrow.parquet

from epitomize_files import Choices, Reader, ReadOptions, Source


def read(*files, name="f.csv", plan=None, choices=None, labelled=False, **options):
    sources = [Source(name, io.BytesIO(file.encode() if isinstance(file, str) else file)) for file in files]
    with Reader(sources, ReadOptions(**options), Choices(**choices or {}), plan) as reader:
        chunks = list(reader.chunks(labelled=labelled))

    def joined(field):
        parts = [getattr(chunk, field) for chunk in chunks]
        return None if any(part is None for part in parts) else [value for part in parts for value in part]

    return SimpleNamespace(
        vectors=np.concatenate([chunk.vectors for chunk in chunks]).tolist(),
        **{field: joined(field) for field in ("ids", "times", "payloads", "rows", "labels")},
        plan=reader.plan,
        kinds={feature.name: feature.kind for feature in reader.plan.features},
        described=reader.describe(),
        remarks="\n".join(reader.remarks()),
        chunks=chunks,
    )


def saved(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


def parquet(table, **options):
    return saved(lambda file: pyarrow.parquet.write_table(table, file, **options))


def feather(table, **options):
    return saved(lambda file: pyarrow.feather.write_feather(table, file, **options))
