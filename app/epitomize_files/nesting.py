"""Arrow's many layouts of a column, reduced to the few that every kernel takes."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

_LISTS = pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType, pa.FixedSizeListType
_PLAIN = {pa.large_string(): pa.string(), pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


def plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return the batch without dictionaries, views, maps or extension types."""
    return pa.record_batch([rebuilt(column, lambda values: values) for column in batch.columns], batch.column_names)


def rebuilt(cells: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return the column as structs and lists of plain values, to which `change` is applied at any depth.

    >>> rebuilt(pa.array([[{"a": 1}], None]), pc.negate).to_pylist()
    [[{'a': -1}], None]
    """
    kind = cells.type
    if isinstance(kind, pa.DictionaryType):
        return rebuilt(cells.dictionary, change).take(cells.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return rebuilt(cells.storage, change)
    if isinstance(kind, pa.RunEndEncodedType):
        return rebuilt(pc.run_end_decode(cells), change)
    if isinstance(kind, pa.MapType):
        return rebuilt(cells.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))), change)
    if isinstance(kind, pa.StructType) and kind.num_fields:
        fields = [rebuilt(field, change) for field in cells.flatten()]
        return pa.StructArray.from_arrays(fields, kind.names, mask=cells.is_null())
    if isinstance(kind, _LISTS):
        ends = pc.cumulative_sum(pc.list_value_length(cells).fill_null(0).cast(pa.int32()))
        offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
        return pa.ListArray.from_arrays(offsets, rebuilt(cells.flatten(), change), mask=cells.is_null())
    return change(cells.cast(_PLAIN[kind]) if kind in _PLAIN else cells)
