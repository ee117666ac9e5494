"""Classify text that comes with categorical metadata."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textprior.classifier import TextClassifier, load
    from textprior.models.auto.config import Auto
    from textprior.models.linear.config import Linear
    from textprior.models.neural.config import BiLSTM
    from textprior.models.neural.transformer.config import Transformer
    from textprior.runtime.errors import InputError
    from textprior.solver.estimator import StructuredLinearClassifier

__all__ = [
    "Auto",
    "BiLSTM",
    "InputError",
    "Linear",
    "StructuredLinearClassifier",
    "TextClassifier",
    "Transformer",
    "load",
]

# Names resolve on first use, so that `import textprior` loads no heavy dependency.
_HOMES = {
    "Auto": "models.auto.config",
    "BiLSTM": "models.neural.config",
    "InputError": "runtime.errors",
    "Linear": "models.linear.config",
    "StructuredLinearClassifier": "solver.estimator",
    "TextClassifier": "classifier",
    "Transformer": "models.neural.transformer.config",
    "load": "classifier",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'textprior' has no attribute {name!r}")
    return getattr(import_module(f"textprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
