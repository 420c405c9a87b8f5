"""Add a user's file to a stream, read as the command line reads it."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from xxhash import xxh3_64

from epitomize.settings import MAX_K
from epitomize_server import limits, openapi, schemas
from epitomize_server.bodies import json_response, read_body
from epitomize_server.context import services
from epitomize_server.errors import NotFoundError
from epitomize_server.streams.producers import Stamp

if TYPE_CHECKING:
    from epitomize_server.uploads import Upload

router = APIRouter(tags=["points"])

_Word = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]+$")]


class _Written(BaseModel):
    """What a file cannot say about itself. Each is the command-line option of the same name."""

    encoding: _Word = Field("utf-8", description="If not UTF-8 or UTF-16, such as windows-1252.")
    delimiter: _Word | None = None
    decimal: _Word | None = None
    quotes: bool = True
    header: bool | None = None
    skip: int | None = Field(None, ge=0, le=limits.BATCH_RECORDS, description="Lines above the table.")
    sheet: _Word | None = None
    date_format: _Word | None = None
    missing: list[_Word] = Field([], description="More spellings of a missing value.")


class UploadQuery(schemas.Numbering, _Written):
    filename: _Word = Field("upload.csv", description="Its ending tells the format.")
    k: int | None = Field(None, ge=1, le=MAX_K, description="The summary's size, for a stream that is new.")


class UploadReceipt(schemas.Receipt):
    notes: list[str] = Field(description="How the columns were used, and what was filled in or left out.")


@router.post(
    "/v1/streams/{name}/file",
    response_model=UploadReceipt,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": openapi.BINARY}}},
)
async def upload_file(request: Request, name: schemas.Name, options: Annotated[UploadQuery, Query()]) -> Response:
    """Add all rows of the file in the body, or none. The first file's column plan is kept, and later ones follow it."""
    shared, body, held = services(request), await read_body(request), None
    with suppress(NotFoundError):
        held = await shared.streams.state(name)

    def fingerprint() -> str:
        """The same bytes under other options are other points."""
        digest = xxh3_64(body)
        digest.update(options.model_dump_json(exclude_defaults=True).encode())
        return digest.hexdigest()

    def read() -> tuple["Upload", Stamp | None]:
        from epitomize_server.uploads import summarize  # The file readers would slow every start of the server.

        written = options.model_dump(include=set(_Written.model_fields))
        upload = summarize(body, options.filename, written, name, options.k, held)
        return upload, Stamp.of(options.producer, options.seq, fingerprint)

    # The file is summarized apart and then merged, so the stream's other writers do not wait for its reading.
    upload, stamp = await shared.heavy.run(read)
    receipt = await shared.streams.commit(name, lambda draft: draft.take_in(upload, stamp))
    return json_response(receipt | {"notes": upload.notes})
