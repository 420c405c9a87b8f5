"""Parameters of the busiest routes. Declaring them to FastAPI would cost more than all else that these routes do."""

import re
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import HTTPConnection

from epitomize import checks
from epitomize_server import limits, schemas

Model = TypeVar("Model", bound=BaseModel)

_NAME = re.compile(schemas.NAME_PATTERN)


def stream_name(connection: HTTPConnection) -> str:
    """Return the checked name in the path."""
    return checked_name("name", connection.path_params["name"])


def checked_name(field: str, name: object) -> str:
    """Return a field's value if it can name a stream."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        allowed = f"1 to {limits.NAME_LENGTH} letters, digits and _.:- that start with a letter, a digit or _"
        raise checks.refusal(field, allowed, name)
    return name


def query(connection: HTTPConnection, model: type[Model]) -> Model:
    """Return the checked query."""
    return model.model_validate(dict(connection.query_params)) if connection.scope["query_string"] else _blank(model)


@cache
def _blank(model: type[Model]) -> Any:
    return model()
