"""The entry point: runs a command, and turns what goes wrong into one line and an exit status."""

import atexit
import gc
import sys

import typer

from epitomize_cli.commands import app
from epitomize_cli.terminal import tell


def main() -> None:
    """Exit with 0 on success, 1 for bad input or a failed request, 2 for bad usage and 130 on Ctrl-C."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # Collecting Numba's objects at exit takes longer than reading a small file.
    try:
        status = app(args=sys.argv[1:] or ["--help"], prog_name="epitomize", standalone_mode=False)
    except typer.TyperException as error:
        tell(f"error: {error.format_message()}")
        status = error.exit_code
    except (ValueError, OSError, MemoryError) as error:  # every error of the library and the client is a ValueError
        tell(f"error: {str(error) or 'out of memory'}")
        status = 1
    sys.exit(status)


if __name__ == "__main__":
    main()
