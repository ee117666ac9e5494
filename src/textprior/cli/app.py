"""The commands, and how a run ends: 0, 2 for the user's mistake, or 1 for ours."""

import sys
from collections.abc import Sequence

import typer

from textprior.cli import (
    audit,
    calibrate,
    compare,
    demo,
    distill,
    evaluate,
    explain,
    inspect,
    predict,
    serve,
    suggest,
    train,
)
from textprior.cli.flags import ShellInstructions
from textprior.cli.options import with_option_groups
from textprior.cli.terminal import checked_output, message, note, plain_warnings
from textprior.inference.acceleration import ACCELERATION
from textprior.report.instructions import using_instructions
from textprior.runtime.errors import InputError
from textprior.runtime.limits import within_limits

_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended
_END_WITH_THEIR_ROWS = {"predict", "evaluate", "explain", "inspect", "suggest", "calibrate"}

# Plain help: rich's takes longer to import than all the rest.
app = typer.Typer(
    help="Classify text, with the help of its metadata.",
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
    audit.audit,
    suggest.suggest,
    calibrate.calibrate,
    compare.compare,
    distill.distill,
    serve.serve,
)
for _command in _COMMANDS:
    app.command()(with_option_groups(_command))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. A fault of ours is left to raise."""
    if arguments is None and _END_WITH_THEIR_ROWS.intersection(sys.argv[1:2]):
        ACCELERATION.patient = True
    try:
        with (
            within_limits(own_process=arguments is None),
            checked_output(),
            plain_warnings(),
            using_instructions(ShellInstructions()),
        ):
            return app(arguments, prog_name="textprior", standalone_mode=False) or 0
    except typer.TyperException as error:
        _refuse_usage(error)
    except InputError as error:
        message("Error", error)
    except MemoryError:
        message("Error", "out of memory. Use fewer rows, or a machine with more.")
    except BrokenPipeError:
        return _CLOSED_PIPE
    except SystemExit as stop:
        # typer silences a closed pipe, but gives it the status that we keep for our own faults.
        return (
            _CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
        )
    return 2


def _refuse_usage(error: typer.TyperException) -> None:
    cause, context = error.format_message(), getattr(error, "ctx", None)
    if cause.startswith("Usage:"):  # no command was given, and this is the help
        note(cause)
    else:
        command = context.command_path if context else "textprior"
        message("Error", f"{cause}{'.' * (cause[-1] not in '.?')} See `{command} --help`.")
