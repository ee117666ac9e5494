"""The commands, and how a run ends: 0, 2 for the user's mistake, or 1 for ours."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from textprior.cli import compare, demo, evaluate, explain, inspect, predict, serve, train
from textprior.cli.options import with_option_groups
from textprior.cli.terminal import note
from textprior.runtime.display import printable
from textprior.runtime.errors import InputError, InputWarning

_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

# Plain help: rich's takes longer to import than all the rest.
app = typer.Typer(
    help="Classify text that comes with categorical metadata.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = (
    demo.demo,
    train.train,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    inspect.inspect,
    compare.compare,
    serve.serve,
)
for _command in _COMMANDS:
    app.command()(with_option_groups(_command))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. A fault of ours is left to raise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = _WarningPrinter()
            app(arguments, prog_name="textprior")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 2
    except MemoryError:
        print("Error: out of memory. Use fewer rows, or a machine with more.", file=sys.stderr)
        return 2
    except SystemExit as stop:
        # typer silences a closed pipe, but gives it the status that we keep for our own faults.
        return (
            _CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
        )
    return 0


class _WarningPrinter:
    """Print each distinct warning once, as a plain line."""

    def __init__(self) -> None:
        self.printed: set[str] = set()

    def __call__(self, message: Warning | str, *details: object, **more: object) -> None:
        if str(message) not in self.printed:
            self.printed.add(str(message))
            note(f"Warning: {message}")
