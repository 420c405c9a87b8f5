"""A summary as the user's own rows."""

from typing import Any

from pydantic_core import to_json

from epitomize import Summary
from epitomize_cli.options import Output
from epitomize_cli.output import Destination
from epitomize_cli.sheets import in_front, sheet_of, unused_name
from epitomize_files import Plan
from epitomize_files.blocks import VECTOR
from epitomize_files.payloads import Row
from epitomize_files.spreadsheet import csv_rows, csv_text


def write_summary(summary: dict[str, Any], plan: Plan | None, destination: Destination) -> None:
    """Write the API's JSON as it is, or each exemplar's row with its number and share."""
    with destination.open() as file:
        if destination.format == "json":
            print(to_json(summary, inf_nan_mode="null").decode(), file=file)
            return
        exemplars = summary["exemplars"]
        sheet = sheet_of(_own_rows(exemplars, plan))
        indices, shares = ([exemplar[field] for exemplar in exemplars] for field in ("index", "share"))
        if destination.format == "table":
            from epitomize_cli.table import print_table

            print_table(file, {"row": indices, "share": map(_per_cent, shares)}, sheet, plan, summary["seen"])
        else:
            sheet = in_front({"row": indices, "share": shares}, sheet)
            file.write(csv_text([*sheet], (), destination.delimiter) + csv_rows(sheet.values(), destination.delimiter))


def print_summary(summary: Summary) -> None:
    """Print the table of a stream that has no column plan."""
    write_summary(summary.to_dict(), None, Destination(Output(format="table")))


def _per_cent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _own_rows(exemplars: list[dict[str, Any]], plan: Plan | None) -> list[Row]:
    """Return the payloads, with the numbers that only the vectors hold: of wide rows, and of points from elsewhere."""
    numbers = {
        feature.name: part if feature.kind == "vector" else part.start
        for feature, part in (plan.places() if plan else [])
        if feature.kind in ("number", "vector")
    }
    vector_only = plan.vector_only if plan else []
    rows = []
    for exemplar in exemplars:
        payload, vector = exemplar.get("payload"), exemplar["vector"]
        row = payload if isinstance(payload, dict) else {} if payload is None else {"payload": payload}
        if exemplar["id"] != exemplar["index"] and not (plan and plan.id):
            row = {"id": exemplar["id"], **row}
        left_out = {name: vector[numbers[name]] for name in (vector_only if payload else numbers) if name not in row}
        rows.append(row | (left_out if plan else {unused_name(VECTOR, row): vector}))
    return rows
