"""Each kind of model, by the name that the command line and the model file use.

The code that fits or restores a kind is imported only when it is asked for: torch and the solvers
are slow to load.
"""

import os
from collections.abc import Mapping
from functools import partial

from textprior.inference.cascade import scorer_from_state
from textprior.inference.categories import Categories
from textprior.inference.model import Model, State
from textprior.inference.predictor import whole_model
from textprior.neural.bilstm.config import BiLSTM
from textprior.neural.transformer.config import Transformer, require_transformers
from textprior.runtime.archive import read_archive, write_archive
from textprior.runtime.errors import InputError, require_extra
from textprior.training.auto.config import Auto
from textprior.training.base import Config, Trainer
from textprior.training.linear.config import Linear
from textprior.training.settings import Settings
from textprior.training.trained import Trained, as_json
from textprior.training.weights import written_duration

KINDS: dict[str, type[Config]] = {
    config.kind: config for config in (Auto, Linear, BiLSTM, Transformer)
}


def trainer_of(config: Config) -> Trainer:
    """What fits these settings. Bad ones are refused."""
    config._check()
    if isinstance(config, Auto):
        return _auto_trainer(config)
    if isinstance(config, Linear):
        from textprior.training.linear import fit as linear

        return Trainer(partial(linear.fit, config), linear.check_memory)
    if isinstance(config, BiLSTM):
        from textprior.neural.bilstm import fit

        return Trainer(partial(fit.fit_bilstm, config), partial(fit.check_memory, config))
    assert isinstance(config, Transformer)
    from textprior.neural.transformer.fit import transformer_trainer

    return transformer_trainer(config)


def restore(state: State, categories: dict[str, Categories]) -> tuple[Config, Model]:
    """The settings and the model in a `Trained`'s state."""
    if state["kind"] not in KINDS:
        raise InputError(f"This is a {state['kind']!r} model, which needs a newer textprior.")
    config, saved = KINDS[state["kind"]](**state["config"]), state["model"]
    if isinstance(config, BiLSTM):
        require_extra("neural", "torch")
        from textprior.neural.bilstm.model import BiLSTMModel

        return config, BiLSTMModel.from_state(saved)
    if isinstance(config, Transformer):
        require_transformers()
        from textprior.neural.transformer.model import TransformerModel

        return config, TransformerModel.from_state(saved)
    if any(kind == "torch encoder" for kind, *_ in saved["featurizers"]):
        require_transformers()
        import textprior.neural.transformer.featurizer  # noqa: F401  (defines that kind)
    return config, scorer_from_state(saved, categories)


def _auto_trainer(config: Auto) -> Trainer:
    from textprior.training.auto.fit import fit
    from textprior.training.auto.sizes import affordable_rows, check_memory

    if config._has_encoder:
        from textprior.training.auto.encoding import EncoderTraining

        high = EncoderTraining(config)
        fit_high = partial(fit, config, more_featurizers=[high])
        return Trainer(fit_high, high.check_memory, affordable_rows)
    return Trainer(partial(fit, config), check_memory, affordable_rows)


def save_model(path: str | os.PathLike[str], settings: Settings, trained: Trained) -> None:
    """Write one file that holds all that prediction and retraining need."""
    saved = vars(settings.copy(model=None, verbose=False))
    if isinstance(settings.class_weight, Mapping):  # JSON's keys are strings
        saved["class_weight"] = list(settings.class_weight.items())
    saved["half_life"] = written_duration(settings.half_life)
    write_archive(path, {"settings": as_json(saved), "trained": trained.state()})


def load_model(path: str | os.PathLike[str]) -> tuple[Settings, Trained]:
    """Open a model file, without importing scikit-learn."""
    state = read_archive(path)
    with whole_model(path):
        trained, saved = Trained.from_state(state["trained"], restore), state["settings"]
        if isinstance(saved["class_weight"], list):
            saved["class_weight"] = dict(saved["class_weight"])
        saved["model"] = type(trained.config)(**trained.config.get_params())
        return Settings(**saved), trained
