"""The settings that all networks share, and their checks. This module imports without torch."""

import re
from numbers import Integral, Real
from typing import Any

from textprior.runtime.errors import InputError
from textprior.training.base import Config

SITES = ("bias", "linear", "attention", "encoder", "embedding")
INTERRUPTED = "Ctrl-C"  # as the setting `stopped_by` of a fitted model


class TooLargeError(InputError):
    """The network does not fit in memory. `parameter_count` leaves out the word vectors."""

    parameter_count: int


def read_sites(customize: Any) -> tuple[str, ...]:
    """Return the sites that "linear", "bias,linear", ["bias", "linear"] or "none" names."""
    names = re.findall(r"[^\s,+]+", customize) if isinstance(customize, str) else customize
    names = [] if names is None else names
    if not isinstance(names, list | tuple | set) or any(n not in (*SITES, "none") for n in names):
        raise InputError(
            f"customize is {customize!r}. Give none, or one or more of: {', '.join(SITES)}."
        )
    return tuple(site for site in SITES if site in names)


def check_choice(config: Config, name: str, *choices: str) -> None:
    if (value := getattr(config, name)) not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")


def check_count(config: Config, name: str, auto: bool = False) -> None:
    value = getattr(config, name)
    whole = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
    if not whole and not (auto and value == "auto"):
        raise InputError(f"{name} is {value!r}. Give a whole number from 1{', or auto' * auto}.")


def check_share(config: Config, name: str) -> None:
    if not (isinstance(value := getattr(config, name), Real) and 0 <= float(value) < 1):
        raise InputError(f"{name} is {value!r}. Give a share from 0 to below 1.")


def check_rate(config: Config, name: str) -> None:
    rate = getattr(config, name)
    if rate != "auto" and not (isinstance(rate, Real) and 0 < float(rate) < float("inf")):
        raise InputError(f"{name} is {rate!r}. Give a number above 0, or auto.")
