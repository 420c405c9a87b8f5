"""The commands and their arguments. Each one imports its work only when it runs."""

import gc
from typing import Annotated

import typer

from epitomize.settings import SEARCH_METHODS
from epitomize_cli.groups import given, with_groups
from epitomize_cli.options import (
    ColumnOptions,
    Connection,
    FileOptions,
    ModelSettings,
    Output,
    Plot,
    SearchSettings,
    ServiceOptions,
    SummarySettings,
)
from epitomize_cli.terminal import tell
from epitomize_server import Config
from epitomize_server import serve as run_server

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

Files = Annotated[list[str], typer.Argument(metavar="FILE", help="Files to read, in order; - is standard input.")]
Stream = Annotated[str, typer.Argument(metavar="STREAM", help="The stream's name.")]
Known = Annotated[
    str | None, typer.Option(metavar="FILE", help="Rows that are labelled already: pick typical rows unlike them.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Summarize on this Dask cluster.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("epitomize"))
        raise typer.Exit


@app.callback()
def _program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """The k rows that best represent a file or a stream."""
    if context.invoked_subcommand not in ("serve", "demo"):
        gc.set_threshold(20_000)  # Imports and rows of JSON make many objects, and hardly any garbage in cycles.


@app.command()
@with_groups
def select(
    files: Files,
    settings: SummarySettings,
    output: Output,
    columns: ColumnOptions,
    written: FileOptions,
    search: SearchSettings,
    plot: Plot = None,
    known: Known = None,
    scheduler: Scheduler = None,
) -> None:
    """Pick the rows that best represent some files. Needs no server."""
    from epitomize_cli import selecting
    from epitomize_cli.inputs import Inputs

    selecting.run(Inputs(files, columns, written), settings, search, output, plot, known, scheduler)


@app.command()
@with_groups
def push(
    files: Files,
    stream: Stream,
    settings: SummarySettings,
    columns: ColumnOptions,
    written: FileOptions,
    connection: Connection,
) -> None:
    """Add the rows of some files to a stream on a server, creating it if need be."""
    from epitomize_cli import pushing
    from epitomize_cli.inputs import Inputs

    pushing.run(Inputs(files, columns, written), stream, settings, connection)


@app.command()
@with_groups
def summary(
    stream: Stream,
    output: Output,
    connection: Connection,
    k: Annotated[int | None, typer.Option("-k", "--k", metavar="N", help="Only the first N rows.")] = None,
    plot: Plot = None,
) -> None:
    """Print the rows that best represent a stream."""
    from epitomize_cli import summaries

    summaries.show(stream, k, output, plot, connection)


@app.command()
@with_groups
def optimize(
    stream: Stream,
    search: SearchSettings,
    output: Output,
    connection: Connection,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(SEARCH_METHODS)}.")] = "annealing",
    apply: Annotated[bool, typer.Option("--apply", help="Have the stream adopt a better result.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seed of the search.")] = None,
) -> None:
    """Search a stream's retained points for a better summary."""
    from epitomize_cli import summaries

    summaries.optimize(stream, method, {"apply": apply, "seed": seed, **given(search)}, output, connection)


@app.command()
@with_groups
def train(
    names: Annotated[
        list[str], typer.Argument(metavar="FILE… MODEL", help="Files to learn from, then the model's name.")
    ],
    settings: ModelSettings,
    columns: ColumnOptions,
    written: FileOptions,
    connection: Connection,
    stream: Annotated[str | None, typer.Option(metavar="NAME", help="Learn from this stream's points instead.")] = None,
) -> None:
    """Train a classifier for the --label column on a server."""
    from epitomize_cli import training
    from epitomize_cli.inputs import Inputs

    training.run(Inputs(names[:-1], columns, written), stream, names[-1], settings, connection)


@app.command()
@with_groups
def classify(
    files: Files,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")],
    output: Output,
    columns: ColumnOptions,
    written: FileOptions,
    connection: Connection,
) -> None:
    """Print the rows of some files with the label that a model predicts."""
    from epitomize_cli import classifying
    from epitomize_cli.inputs import Inputs

    classifying.run(Inputs(files, columns, written), model, output, connection)


@app.command()
@with_groups
def serve(service: ServiceOptions) -> None:
    """Run the HTTP and WebSocket service, with its dashboard."""
    run_server(Config(**given(service)))


@app.command()
@with_groups
def demo(
    service: ServiceOptions,
    url: Annotated[str | None, typer.Argument(metavar="URL", help="Feed this server instead of starting one.")] = None,
) -> None:
    """Serve, stream scikit-learn's handwritten digits in, print their summary, and keep serving."""
    from epitomize_cli.results import print_summary
    from epitomize_server.demo import run

    run(Config(**given(service)), url, print_summary, tell)
