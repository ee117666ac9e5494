"""SetFit on the few-label sets. It needs `pip install setfit polars`, and none of our source.

    python -m benchmarks.high_setfit [SET]...

It fine-tunes the smaller of `high`'s two encoders on 20 like and 20 unlike pairs for each row, as
`SetFitTrainer` does by default. All pairs, which `Trainer` would take, need a GPU or many hours.
"""

import sys
import tempfile
import time
from functools import partial

import polars as pl
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.cache import cached
from benchmarks.common import FEW_LABELS, MINILM, print_table, read

PAIRS_A_ROW = 20


def run(name: str) -> list[float]:
    """Return the test accuracy, and the CPU seconds of training."""
    base, _, shots = name.partition("_")
    train = read(base, f"train_{shots}")
    test = read(base, "test").filter(pl.col("label").is_in(train["label"].unique().implode()))
    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    rows = Dataset.from_dict(train.select("text", "label").to_dict(as_series=False))
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder, num_iterations=PAIRS_A_ROW, save_strategy="no", report_to="none"
        )
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    seconds = time.process_time() - started
    predicted = pl.Series(list(model.predict(test["text"].to_list())))
    return [(predicted == test["label"]).mean(), round(seconds)]


if __name__ == "__main__":
    code = ["benchmarks/high_setfit.py", "setfit"]
    results = [
        [name, *cached(("high_setfit", name), partial(run, name), depends_on=code)]
        for name in sys.argv[1:] or FEW_LABELS
    ]
    print_table(["Set", "SetFit", "Training, CPU seconds"], results)
