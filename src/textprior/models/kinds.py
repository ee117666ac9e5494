"""Each kind of model, by the name that the command line and the model file use."""

from textprior.models.auto.config import Auto
from textprior.models.base import Config
from textprior.models.linear.config import Linear
from textprior.models.neural.config import BiLSTM
from textprior.models.neural.transformer.config import Transformer

KINDS: dict[str, type[Config]] = {
    config.kind: config for config in (Auto, Linear, BiLSTM, Transformer)
}
