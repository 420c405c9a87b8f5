"""Three classic problems over integer vectors, and their names in the API."""

import inspect

from epitomize import checks
from epitomize.search.classics.coloring import MaxKColoring
from epitomize.search.classics.four_peaks import FourPeaks
from epitomize.search.classics.knapsack import Knapsack
from epitomize.search.problem import Problem

__all__ = ["FourPeaks", "Knapsack", "MaxKColoring", "from_dict"]

_BY_NAME: dict[str, type[Problem]] = {"four_peaks": FourPeaks, "knapsack": Knapsack, "max_k_color": MaxKColoring}


def from_dict(description: object) -> Problem:
    """Build a classic problem from its name and its arguments.

    >>> from_dict({"name": "four_peaks", "length": 40}).length
    40
    """
    if not isinstance(description, dict):
        raise checks.refusal("problem", 'an object such as {"name": "four_peaks", "length": 40}', description)
    name = checks.choice("the problem's name", description.get("name"), _BY_NAME)
    parameters = inspect.signature(_BY_NAME[name]).parameters
    for field in description:
        checks.choice(f"a field of problem {name}", field, ["name", *parameters])
    return _BY_NAME[name](**{parameter: description.get(parameter) for parameter in parameters})
