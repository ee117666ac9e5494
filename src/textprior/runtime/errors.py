"""The one error and the one warning that users see."""

import warnings
from importlib.util import find_spec


class InputError(ValueError):
    """A mistake in the user's data or arguments. The message gives the cause and the fix."""


class InputWarning(UserWarning):
    """Something about the data or the run that the user should know."""


def warn(message: str) -> None:
    """Tell the user. The command line prints these on standard error."""
    warnings.warn(message, InputWarning, stacklevel=2)


def require_extra(extra: str, *modules: str) -> None:
    """Refuse with the install command unless the modules of an optional extra are present."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        names = " and ".join(filter(None, [", ".join(missing[:-1]), missing[-1]]))
        raise InputError(
            f"This needs {names}, from the extra '{extra}'. "
            f'In a clone of textprior, run: pip install ".[{extra}]"'
        )
