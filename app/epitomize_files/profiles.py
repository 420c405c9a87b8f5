"""What each column of one file holds, and how that file spells it."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from epitomize_files import cells, dates, numerals
from epitomize_files.blocks import Block
from epitomize_files.errors import WHICH_MARK, quoted
from epitomize_files.numerals import Spelling
from epitomize_files.options import ReadOptions

MAX_CATEGORIES = 100
_PROBED_VALUES = 500
_DOTTED_CODE = r"^\d{1,3}(\.\d{1,3}){3}$|^\d+\.\d+\.\d$"  # an IP address or a version: no number, and no date
_NUMERIC_CODE = r"^[-+]?(0\d+|\d{16,})$"
_DIGITS_DATE = r"^(19|20)\d{6}$"
_DATE_NAME = re.compile(r"(^|[ _.-])(date|datetime|timestamp)($|[ _.-])", re.IGNORECASE)


class Doubt(NamedTuple):
    """A cell that can be read in two ways. It is an error only if its column is used."""

    place: str
    message: str


@dataclass(frozen=True)
class Profile:
    """One column. `caveat` says why something like numbers or dates was not taken for them."""

    kind: Literal["number", "vector", "date", "category", "text", "empty"]
    spelling: Spelling = field(default_factory=Spelling)
    date_form: str = dates.ISO
    whole: bool = False  # only whole numbers
    coded: bool = False  # a float would lose leading zeros or digits, so payloads keep the text
    caveat: str = ""
    doubt: Doubt | None = None


def profile_columns(head: Block, options: ReadOptions) -> dict[str, Profile]:
    """Judge every column by the file's first rows."""
    words = (*numerals.NO_VALUE, *options.missing)
    texts = {
        name: numerals.blank(column, words) for name, column in head.columns.items() if pa.types.is_string(column.type)
    }
    spellings = {name: _spelling(column, options.decimal) for name, column in texts.items()}
    marks = {spelling.decimal for spelling in spellings.values()} - {None}
    delimiter = head.traits.delimiter
    # One column tells how the others are spelled, unless its "1,2" may be a list in a file that commas delimit.
    file_mark = next(iter(marks)) if len(marks) == 1 and delimiter and delimiter not in marks else None
    doubted = r"\d[.,]\d" if delimiter == ";" or (delimiter and "," in marks) else r"\d,\d"
    profiles = {}
    for name, column in head.columns.items():
        if name in texts:
            spelling = replace(spellings[name], decimal=spellings[name].decimal or file_mark)
            profile = _profile_text(texts[name], spelling, head, options)
            if profile.kind == "number" and not spelling.decimal:
                profile = replace(profile, doubt=decimal_doubt(texts[name], doubted, head))
        else:
            profile = _profile_typed(column)
        if profile.kind == "number":
            profile = _dated(profile, name, column, options)
        profiles[name] = _nominal(profile, texts[name]) if name in head.traits.nominal else profile
    return profiles


def _profile_typed(column: pa.Array) -> Profile:
    if cells.is_number(column.type):
        return Profile("number", whole=_is_whole(cells.as_numbers(column, Spelling(), ())[0]))
    if cells.is_date(column.type):
        return Profile("date")
    if pa.types.is_boolean(column.type):
        return Profile("category")
    if column.null_count == len(column):
        return Profile("empty")
    if cells.is_vector(column.type):
        usual = pc.mode(pc.list_value_length(column))[0].as_py()
        if usual["mode"] and usual["count"] >= 0.9 * (len(column) - column.null_count):
            return Profile("vector")
        return Profile("text", caveat="lists of several lengths")
    return Profile("text")


def _dated(profile: Profile, name: str, column: pa.Array, options: ReadOptions) -> Profile:
    """Take numbers for dates if all fit the user's form, or are like 20240131 under a name that says so."""
    named = _DATE_NAME.search(name)
    if named or options.date_format:
        present = numerals.blank(cells.as_text(column), (*numerals.NO_VALUE, *options.missing)).drop_null()
        form = options.date_format or ("%Y%m%d" if _mostly(present, _DIGITS_DATE) else None)
        if form and len(present) and not dates.parse(present, form).null_count:
            return Profile("date", date_form=form)
    return replace(profile, caveat="numbers, not dates") if named else profile


def _is_whole(values: pa.Array) -> bool:
    return bool(pc.all(pc.or_(pc.equal(values, pc.floor(values)), pc.is_nan(values))).as_py())


def _nominal(profile: Profile, column: pa.Array) -> Profile:
    """A declared category is one even if its values are numbers, but 0 and 1 are one-hot already."""
    return profile if set(column.unique().to_pylist()) <= {"0", "1", None} else Profile("category")


def _spelling(column: pa.Array, decimal: str | None) -> Spelling:
    """Find the unit that most values share, and the decimal mark if only one of the two reads them."""
    if not decimal and numerals.are_floats(column):
        return Spelling("." if numerals.shows_decimal_point(column) else None)
    distinct = column.drop_null().unique()
    # Values with a mark come first, since only they can tell.
    marked = pc.match_substring_regex(distinct, "[.,]")
    probe = pa.concat_arrays([distinct.filter(flags)[:_PROBED_VALUES] for flags in (marked, pc.invert(marked))])
    units = Counter(filter(None, numerals.units_of(probe)))
    unit = next(iter(units)) if len(units) == 1 and 2 * units.total() >= len(probe) else ""
    unread = {mark: numerals.parse(probe, Spelling(mark, unit))[0].null_count for mark in ".,"}
    best, other = sorted(unread, key=unread.__getitem__)
    shown = best == "." or pc.match_substring(probe, ",").true_count  # points alone, as in 192.168.100.200, show none
    proven = shown and unread[best] < unread[other] and 2 * unread[best] <= len(probe)
    return Spelling(decimal or (best if proven else None), unit)


def _profile_text(column: pa.Array, spelling: Spelling, head: Block, options: ReadOptions) -> Profile:
    present = column.drop_null()
    if not len(present):
        return Profile("empty", spelling)
    values = numerals.parse(present, Spelling(spelling.decimal or ".", spelling.unit))[0]
    if not values.null_count and spelling.decimal != ",":  # Among decimal commas, 10.100.100.100 reads as a number.
        return _profile_numbers(present, values, spelling)
    distinct = present.unique()
    few = len(distinct) <= min(MAX_CATEGORIES, max(len(present) // 2, min(3, len(present) - 1)))
    if _mostly(distinct, cells.LIST_TEXT):
        return _profile_typed(cells.as_lists(present)[0])
    if _mostly(distinct, _DOTTED_CODE):
        return Profile("category" if few else "text", spelling)
    share = 1 - values.null_count / len(present)
    # A few stray words do not make text of a column of numbers: reading it will name their line.
    if share >= 0.9 or (share >= 0.5 and not few and len(present.filter(values.is_null()).unique()) <= 3):
        return _profile_numbers(present, values, spelling)
    if forms := dates.forms_of(distinct, options.date_format):
        return _profile_dates(column, forms, head)
    looks = numerals.units_of(distinct[:_PROBED_VALUES])
    mixed = share >= 0.25 or 2 * looks.count(None) <= len(looks)
    remarks = 2 * len(present) < len(column) and pc.mean(pc.count_substring(present, " ")).as_py() >= 2
    caveat = "numbers mixed with words or units" if mixed else ""
    return Profile("category" if few and not remarks else "text", spelling, caveat=caveat)


def _profile_numbers(column: pa.Array, values: pa.Array, spelling: Spelling) -> Profile:
    coded = pc.match_substring_regex(column, _NUMERIC_CODE).true_count > 0
    return Profile("number", spelling, whole=_is_whole(values), coded=coded)


def _mostly(column: pa.Array, pattern: str) -> bool:
    probe = column[:_PROBED_VALUES]
    return bool(2 * pc.match_substring_regex(probe, pattern).true_count > len(probe))


def decimal_doubt(column: pa.Array, doubted: str, block: Block) -> Doubt | None:
    """Find a 1,234 or, in a file that may write 1,5, a 1.234."""
    row = pc.index(pc.match_substring_regex(column, doubted), True).as_py()
    return None if row < 0 else Doubt(block.place(row), f"{quoted(column[row].as_py())} {WHICH_MARK}")


def _profile_dates(column: pa.Array, forms: list[str], head: Block) -> Profile:
    profile = Profile("date", date_form=forms[0])
    if len(forms) > 1:
        row = pc.index(column.is_valid(), True).as_py()
        fixes = " or ".join(f"--date-format {form}" for form in forms)
        doubt = Doubt(
            head.place(row), f"{quoted(column[row].as_py())} may have the day or the month first; pass {fixes}"
        )
        return replace(profile, doubt=doubt, caveat="dates with day or month first; see --date-format")
    if dates.parse(column, forms[0]).null_count > column.null_count:
        return replace(profile, caveat="dates mixed with other text")
    return profile
