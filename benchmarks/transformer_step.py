"""The time of a customized training step against a plain LoRA step, on the same batches.

python -m benchmarks.transformer_step
"""

import time
from dataclasses import replace

import numpy as np
import torch

from benchmarks.cache import cached
from benchmarks.common import METADATA_SETS, MINILM, print_table, read
from textprior import Transformer
from textprior.inference.schema import Schema
from textprior.neural.config import SITES
from textprior.neural.devices import World, isolated
from textprior.neural.fields import FieldCodes
from textprior.neural.fitted import Inputs
from textprior.neural.training import Stepper
from textprior.neural.transformer.encoder import TorchEncoder, has_bfloat16
from textprior.neural.transformer.fit import make_network, recipe_of

CPU = torch.device("cpu")
FORMS = {
    "Plain LoRA": Transformer(customize="none"),
    "The default four sites, 8 bases": Transformer(),
    "All five sites, 30 bases": Transformer(customize=SITES, bases=30),
}
BATCHES = {"bfloat16": 40, "float32": 20}


def measure(precision: str) -> dict[str, float]:
    """Tokens a CPU second. The forms take turns on each batch, after one that warms them up."""
    frame = read("polmed", "train")
    y = frame["label"].rank("dense").to_numpy() - 1
    data = replace(Schema.of("text", METADATA_SETS["polmed"]).dataset(frame), labels=y)
    encoder = TorchEncoder.load(MINILM, CPU)
    encoder.mixed = precision == "bfloat16"
    texts, steppers = encoder.reader().read([frame["text"]])[0], {}
    for name, config in FORMS.items():
        network, used = make_network(config, encoder, data, y.max() + 1, int(config.bases))
        inputs = Inputs(texts, FieldCodes.encode(used, data))
        steppers[name] = Stepper(network, inputs, y, data.w, recipe_of(config), 0, World())
    batches = steppers["Plain LoRA"].batches(0)[: BATCHES[precision] + 1]
    seconds = {name: [] for name in FORMS}
    for turn, rows in enumerate(batches):
        for name in np.roll(list(FORMS), turn):
            started = time.process_time()
            steppers[name].step(rows)
            seconds[name].append(time.process_time() - started)
    tokens = texts.lengths[np.concatenate(batches[1:])].sum()
    return {name: float(tokens / sum(own[1:])) for name, own in seconds.items()}


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for precision in ["bfloat16"] * has_bfloat16(CPU) + ["float32"]:
        with isolated(CPU):
            speeds = cached(["transformer_step", precision], lambda p=precision: measure(p))
        rows += [
            [name, precision, f"{speed:,.0f}", f"{speeds['Plain LoRA'] / speed:.2f}"]
            for name, speed in speeds.items()
        ]
    print_table(["Form", "Precision", "Tokens a second", "Time against plain LoRA"], rows)


if __name__ == "__main__":
    main()
