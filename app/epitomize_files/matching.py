"""Fitting a stored column plan to another file, and to the options given with it."""

from dataclasses import replace

from epitomize_files.blocks import VECTOR, Block, name_key
from epitomize_files.columns import Columns
from epitomize_files.errors import FileError, listed
from epitomize_files.options import Choices, ReadOptions
from epitomize_files.plan import Feature, Plan
from epitomize_files.planning import is_feature, resolved


def read_options(plan: Plan, options: ReadOptions) -> ReadOptions:
    """A table of words seldom shows whether it has a header, so if the planned one had none, neither has the next."""
    only_words = all(feature.kind in ("category", "text") for feature in plan.features)
    return replace(options, header=False) if only_words and not plan.named and options.header is None else options


def planned_names(plan: Plan, head: Block) -> dict[str, str]:
    """Map the file's column names to the plan's: by name in any case and order, or without a header by position."""
    names = list(head.columns)
    if head.traits.matrix:
        return {}
    keys = {name_key(name): name for name in plan.columns}
    if head.traits.named and (plan.named or keys.keys() & map(name_key, names)):
        renamed = {name: keys[name_key(name)] for name in names if name_key(name) in keys}
        return {name: planned for name, planned in renamed.items() if planned not in head.columns}
    for planned in (plan.columns, [name for name in plan.columns if name != plan.label]):
        if len(planned) == len(names) and not plan.is_matrix:
            return dict(zip(names, planned, strict=True))
    return {}


def fitted(plan: Plan, head: Block, columns: Columns) -> Plan:
    """Return the plan as it applies to this file. A matrix and a table of as many numbers stand in for each other."""
    features = plan.features
    fill = tuple(value for feature in features for value in feature.fill)
    if head.traits.matrix and len(fill) == plan.width:
        features = (Feature(VECTOR, "vector", plan.width, fill),)
    elif plan.is_matrix and VECTOR not in head.columns:
        names = [name for name, its in columns.profiles.items() if name != plan.label and is_feature(name, its, head)]
        if len(names) != plan.width:
            raise columns.error(f"it has {len(names):,} columns of features, but the column plan has {plan.width:,}")
        features = tuple(Feature(name, fill=(value,)) for name, value in zip(names, fill, strict=True))
    elif not (head.traits.named or plan.named):
        expected = [name for name in plan.columns if name != plan.label or name in head.columns]
        if len(head.columns) != len(expected):
            raise columns.error(f"it has {len(head.columns):,} columns, but the column plan has {len(plan.columns):,}")
    if absent := [feature.name for feature in features if feature.name not in head.columns]:
        raise columns.error(
            f"the column plan needs {listed(absent)}, but its columns are {listed([*head.columns], 12)}"
        )
    point_id, time, label = (name if name in head.columns else None for name in (plan.id, plan.time, plan.label))
    return replace(plan, features=features, id=point_id, time=time, label=label)


def check_choices(plan: Plan, choices: Choices, names: list[str]) -> None:
    """Refuse options that the stored plan does not already follow, since the vectors would not compare."""
    choices = resolved(choices, list(dict.fromkeys((*names, *plan.columns))))
    kinds = {feature.name: feature.kind for feature in plan.features}
    agreed = {
        "columns": not choices.columns or kinds.keys() == {*choices.columns, *choices.categories, *choices.text},
        "ignore": not {*kinds, plan.id, plan.time} & set(choices.ignore),
        "categories": all(kinds.get(name) == "category" for name in choices.categories),
        "text": all(kinds.get(name) == "text" for name in choices.text),
        "id": choices.id in (None, plan.id),
        "label": choices.label in (None, plan.label),
        "time": choices.time in (None, plan.time),
    }
    for option, agrees in agreed.items():
        if not agrees:
            raise FileError(f"--{option} differs from the stored column plan; leave it out, or use another name")
