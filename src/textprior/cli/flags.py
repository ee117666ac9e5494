"""How the command line spells a parameter that a message names, and a command that it suggests."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textprior.report.instructions import Instructions
from textprior.runtime.errors import Parameter

# Any other parameter has the flag of its own name.
_FLAGS = {
    "y": "--label",
    "multilabel": "--labels",
    "sample_weight": "--weight",
    "groups": "--split-by",
    "times": "--split-by-time",
    "random_state": "--seed",
    "output": "-o",
    "pool": "distill",
}
# These are settings of a model, which have no flag of their own.
_SETTINGS = {"encoder", "prefix", "encode", "penalty", "word_groups"}


def as_flag(parameter: Parameter) -> str:
    """Write `number={"kg": ","}` as `--number kg=,`, and a parameter with no value as its flag."""
    if parameter.name in _SETTINGS:
        value = "" if parameter.value is None else f"={_as_argument(parameter.value)}"
        return f"--set {parameter.name}{value}"
    flag = _FLAGS.get(parameter.name, f"--{parameter.name.replace('_', '-')}")
    if parameter.column is not None:
        bare = parameter.value is None or parameter.value is True
        argument = parameter.column if bare else {parameter.column: parameter.value}
        return f"{flag} {_as_argument(argument)}"
    if parameter.value is None or parameter.value is True:
        return flag
    return f"{flag} {_as_argument(parameter.value)}"


def _as_argument(value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{_as_argument(key)}={_as_argument(one)}" for key, one in value.items())
    if isinstance(value, list | tuple):
        return _shell_word(",".join(map(str, value)))
    return _shell_word(value)


def command(*words: object) -> str:
    """Return a command to paste into a shell."""
    return " ".join(["textprior", *map(_shell_word, words)])


def _shell_word(word: object) -> str:
    if sys.platform == "win32":  # Command Prompt knows only double quotes
        return subprocess.list2cmdline([str(word)])
    return shlex.quote(str(word))


class ShellInstructions(Instructions):
    """A report's next steps as commands. `row_options` are those that read the scored file."""

    note = "A word in capitals stands for a file of your own."

    def __init__(self, row_options: Sequence[str] = ()) -> None:
        self._row_options = row_options

    def audit(self, model: str) -> str:
        return command("audit", "TRAINING_ROWS", "--like", model, "-o", "suspects.csv")

    def suggest(self, model: str) -> str:
        return command("suggest", model, "NEW_ROWS", "-o", "to-label.csv")

    def evaluate(self, model: str) -> str:
        return command("evaluate", model, "TEST_ROWS")

    def calibrate(self, model: str, rows: str | None, precision: float) -> str:
        data = ["FRESH_ROWS"] if rows is None else [rows, *self._row_options]
        output = Path(model).with_name(f"{Path(model).stem}-calibrated.tprior")
        return command("calibrate", model, *data, "--target-precision", precision, "-o", output)

    def option(self, name: str, value: object = None) -> str:
        return as_flag(Parameter(name, value))

    def all_scores(self) -> str:
        return "--json"
