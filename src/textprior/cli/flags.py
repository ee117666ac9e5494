"""How the command line spells a parameter that an error or a warning names."""

import shlex
from collections.abc import Mapping
from typing import Any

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
}
_SETTINGS = {"encoder", "prefix", "encode"}  # of a model, which have no flag of their own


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
        return shlex.quote(",".join(map(str, value)))
    return shlex.quote(str(value))
