"""The groups of options. A field is named as in the library, and None leaves the default to it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from epitomize_server import Config


def _option(panel: str, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **more)


_setting = partial(_option, "Summary")
_search = partial(_option, "Randomized search")
_COLUMNS = "Columns (by name or position from 1; -1 is the last)"
_column = partial(_option, _COLUMNS, "COLUMN")
_file = partial(_option, "How the file is written")
_output = partial(_option, "Output")
_model = partial(_option, "Model")
_connection = partial(_option, "Server")


def _service(variable: str, text: str, *names: str) -> Any:
    return typer.Option(*names, envvar=f"EPITOMIZE_{variable}", help=text)


@dataclass(frozen=True)
class SummarySettings:
    """What to summarize by."""

    k: Annotated[int | None, _setting("N", "How many rows to pick; 50 by default.", "-k", "--k")] = None
    objective: Annotated[str | None, _setting("NAME", "logdet (default) for distinct, coverage for typical.")] = None
    method: Annotated[str | None, _setting("NAME", "The algorithm; swap by default.")] = None
    gamma: Annotated[float | None, _setting("X", "Fix the kernel's γ instead of tuning it.")] = None
    alpha: Annotated[float | None, _setting("X", "The α of ½ log det(I + αK).")] = None
    scale: Annotated[str | None, _setting("NAME", "range, none, or unit for cosine.")] = None
    epsilon: Annotated[float | None, _setting("X", "The threshold grid of the sieves.")] = None
    window_points: Annotated[int | None, _setting("N", "Summarize only the last N rows.")] = None
    window_seconds: Annotated[float | None, _setting("X", "Summarize only the last X seconds.")] = None
    sample_size: Annotated[int | None, _setting("N", "Size of the uniform sample.")] = None
    seed: Annotated[int | None, _setting("N", "Seed of all randomness.")] = None


@dataclass(frozen=True)
class SearchSettings:
    """Budgets of the randomized optimizers."""

    start: Annotated[str | None, _search("NAME", "greedy (default) or random.")] = None
    max_seconds: Annotated[float | None, _search("X", "Stop after this long.")] = None
    max_evaluations: Annotated[int | None, _search("N", "Stop after this many candidates.")] = None


@dataclass(frozen=True)
class ColumnOptions:
    """Overrides of the column plan."""

    columns: Annotated[list[str] | None, _column("Use only these as features: a,b,c.")] = None
    ignore: Annotated[list[str] | None, _column("Keep these out of the features.")] = None
    categories: Annotated[list[str] | None, _column("One-hot encode these, whatever they hold.")] = None
    id: Annotated[str | None, _column("The rows' ids.")] = None
    label: Annotated[str | None, _column("The class, which is not a feature.")] = None
    time: Annotated[str | None, _column("The rows' times: dates, or seconds or milliseconds since 1970.")] = None
    text: Annotated[list[str] | None, _column("Embed this free text, and use only it and --columns.")] = None
    text_model: Annotated[
        str | None, _option(_COLUMNS, "NAME", "The ONNX model for --text: a Hugging Face name or a folder.")
    ] = None


@dataclass(frozen=True)
class FileOptions:
    """What a file cannot say about itself."""

    input_format: Annotated[str | None, _file("NAME", "csv, jsonl, parquet, arrow, xlsx, npy, npz, arff, libsvm.")] = (
        None
    )
    encoding: Annotated[str | None, _file("NAME", "If not UTF-8 or UTF-16, such as windows-1252.")] = None
    delimiter: Annotated[str | None, _file("MARK", "What separates cells: a mark, tab or space.")] = None
    decimal: Annotated[str | None, _file("MARK", "The decimal mark: a point or a comma.")] = None
    quotes: Annotated[bool | None, _file(None, "Whether quotes enclose cells, as they usually do.")] = None
    header: Annotated[bool | None, _file(None, "Whether the first row names the columns.")] = None
    skip: Annotated[int | None, _file("N", "Lines above the table.", min=0)] = None
    sheet: Annotated[str | None, _file("NAME", "The sheet of .xlsx, or array of .npz.", "--sheet", "--array")] = None
    date_format: Annotated[str | None, _file("FORM", "As for strptime, such as %d/%m/%Y.")] = None
    missing: Annotated[list[str] | None, _file("WORD", "One more spelling of a missing value, such as -999.")] = None


@dataclass(frozen=True)
class Output:
    """Where the result goes, and in what form."""

    format: Annotated[
        Literal["table", "csv", "tsv", "json"] | None,
        _output("NAME", "table, csv, tsv or json. By default a table on a terminal, and otherwise CSV."),
    ] = None
    file: Annotated[Path | None, _output("FILE", "Write to this .csv, .tsv or .json file.", "-o", "--output")] = None


Plot = Annotated[Path | None, _output("FILE", "Draw the picks over the sample, as .png, .svg or .pdf.")]


@dataclass(frozen=True)
class ModelSettings:
    """How to train a classifier."""

    kernel: Annotated[str | None, _model("NAME", "auto (default), sigmoid, rbf or linear.")] = None
    method: Annotated[str | None, _model("NAME", "How to treat an indefinite kernel; two_phase by default.")] = None
    C: Annotated[float | None, _model("X", "The SVM's penalty.", "-C")] = None
    gamma: Annotated[float | None, _model("X", "The kernel's γ.")] = None
    tune: Annotated[bool | None, _model(None, "Choose C and the share of the spectrum by cross-validation.")] = None
    seed: Annotated[int | None, _model("N", "Seed of all randomness.")] = None


@dataclass(frozen=True)
class Connection:
    """The server to talk to."""

    server: Annotated[
        str | None,
        _connection("URL", "Its address; by default EPITOMIZE_URL, or http://127.0.0.1:8000.", "--server", "--url"),
    ] = None
    api_key: Annotated[str | None, _connection("KEY", "Its key; by default EPITOMIZE_API_KEY.")] = None


@dataclass(frozen=True)
class ServiceOptions:
    """The fields of the server's `Config`."""

    host: Annotated[str, _service("HOST", "Address to listen on.")] = Config.host
    port: Annotated[int, _service("PORT", "Port to listen on.")] = Config.port
    store: Annotated[
        str | None, _service("STORE", "redis://…, rediss://… or sqlite:///FILE; by default in your data folder.")
    ] = None
    workers: Annotated[int, _service("WORKERS", "Server processes.")] = Config.workers
    api_key: Annotated[str | None, _service("API_KEY", "Key that every request must carry.")] = None
    read_key: Annotated[str | None, _service("READ_KEY", "A second key that cannot change anything.")] = None
    allow_open: Annotated[bool, _service("ALLOW_OPEN", "Listen beyond loopback with no key.", "--allow-open")] = False
    allowed_hosts: Annotated[str, _service("ALLOWED_HOSTS", "Host names to accept without a key: a,b.")] = ""
    allow_lossy_store: Annotated[
        bool, _service("ALLOW_LOSSY_STORE", "Accept a Redis that can lose acknowledged data.", "--allow-lossy-store")
    ] = False
    cache_mb: Annotated[int, _service("CACHE_MB", "Memory for streams, in each process.")] = Config.cache_mb
    max_streams: Annotated[int, _service("MAX_STREAMS", "Most streams in the store.")] = Config.max_streams
    scheduler: Annotated[str | None, _service("SCHEDULER", "Run jobs on the Dask cluster at this address.")] = None
    log_level: Annotated[str, _service("LOG_LEVEL", "debug, info, warning or error.")] = Config.log_level
