"""`epitomize classify`: the rows of files, each with the label that a model predicts."""

from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa

from epitomize_cli.connection import connect
from epitomize_cli.inputs import Inputs
from epitomize_cli.options import Connection, Output
from epitomize_cli.output import Destination
from epitomize_cli.sheets import in_front, sheet_of
from epitomize_cli.terminal import tell
from epitomize_client import Classification
from epitomize_files import Plan
from epitomize_files.errors import listed
from epitomize_files.payloads import Row
from epitomize_files.spreadsheet import csv_rows, csv_text

_TABLE_ROWS = 100

Classified = Iterable[tuple[Sequence[Row], Classification]]


def run(inputs: Inputs, model: str, output: Output, connection: Connection) -> None:
    """Write every row with its predicted label."""
    destination = Destination(output, inputs.paths)
    with connect(connection) as client:
        plan = Plan.from_metadata(client.model(model)["metadata"])
        with inputs.reported(plan, follow=True) as reader, destination.open() as file:
            chunks = inputs.tracked(reader, reader, "classified", shown=not destination.is_terminal)
            classified = ((chunk.rows, client.classify(model, chunk.vectors)) for chunk in chunks)
            if destination.format == "json":
                _write_json(file, [result for _, result in classified])
            elif destination.format == "table":
                _write_table(file, classified, reader.plan)
            else:
                _write_csv(file, classified, destination.delimiter)


def _write_json(file: IO[str], results: list[Classification]) -> None:
    labels = [label for result in results for label in result.labels]
    scores = np.concatenate([result.scores for result in results])
    fields = {"labels": labels, "classes": results[0].classes, "scores": scores}
    print(orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY).decode(), file=file)


def _write_table(file: IO[str], classified: Classified, plan: Plan) -> None:
    from epitomize_cli.table import print_table

    shown: list[Row] = []
    labels: list[Any] = []
    count = 0
    for rows, result in classified:
        labels += result.labels[: _TABLE_ROWS - len(shown)]
        shown += rows[: _TABLE_ROWS - len(shown)]
        count += len(rows)
    print_table(file, {"row": range(len(shown)), "predicted": labels}, sheet_of(shown), plan, count)


def _write_csv(file: IO[str], classified: Classified, delimiter: str) -> None:
    """Write each chunk as it comes, under the columns of the first."""
    names: list[str] = []
    unwritten: set[str] = set()
    count = 0
    for rows, result in classified:
        sheet, absent = sheet_of(rows), pa.nulls(len(rows), pa.string())
        names = names or list(sheet)
        unwritten |= sheet.keys() - names
        ours = {"row": range(count, count + len(rows)), "predicted": result.labels}
        sheet = in_front(ours, {name: sheet.get(name, absent) for name in names})
        if not count:
            file.write(csv_text([*sheet], (), delimiter))
        file.write(csv_rows(sheet.values(), delimiter))
        file.flush()
        count += len(rows)
    if unwritten:
        tell(f"not written, because the first rows lack them: {listed(sorted(unwritten))}")
