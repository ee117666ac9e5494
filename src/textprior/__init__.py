"""Classify text that comes with categorical metadata."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textprior.estimators.classifier import TextClassifier
    from textprior.estimators.regressor import TextRegressor, load
    from textprior.inference.predictor import Predictor
    from textprior.neural.bilstm.config import BiLSTM
    from textprior.neural.transformer.config import Transformer
    from textprior.runtime.errors import InputError
    from textprior.solver.estimator import StructuredLinearClassifier
    from textprior.training.auto.config import Auto
    from textprior.training.linear.config import Linear

__all__ = [
    "Auto",
    "BiLSTM",
    "InputError",
    "Linear",
    "Predictor",
    "StructuredLinearClassifier",
    "TextClassifier",
    "TextRegressor",
    "Transformer",
    "load",
]

# Names resolve on first use, so that `import textprior` loads no heavy dependency.
_HOMES = {
    "Auto": "training.auto.config",
    "BiLSTM": "neural.bilstm.config",
    "InputError": "runtime.errors",
    "Linear": "training.linear.config",
    "Predictor": "inference.predictor",
    "StructuredLinearClassifier": "solver.estimator",
    "TextClassifier": "estimators.classifier",
    "Transformer": "neural.transformer.config",
    "TextRegressor": "estimators.regressor",
    "load": "estimators.regressor",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'textprior' has no attribute {name!r}")
    return getattr(import_module(f"textprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
