"""SetFit on the few-label sets. It needs `pip install setfit polars`, and none of our source.

    python -m benchmarks.high_setfit STEPS [SET]...

It fine-tunes the smaller of `high`'s two encoders for STEPS batches of 16 pairs, with SetFit's
other defaults. -1 is its own default of one pass over all pairs, which takes a GPU or many hours.
"""

import sys
import tempfile
import time

import polars as pl
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.common import MINILM, print_table, read

FEW_LABELS = ["banking77_5", "banking77_10", "clinc150_5", "clinc150_10"]


def run(name: str, steps: int) -> list[float]:
    """Return the test accuracy, and the CPU seconds of training."""
    base, _, shots = name.partition("_")
    train = read(base, f"train_{shots}")
    test = read(base, "test").filter(pl.col("label").is_in(train["label"].unique().implode()))
    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    rows = Dataset.from_dict(train.select("text", "label").to_dict(as_series=False))
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder, max_steps=steps, save_strategy="no", report_to="none"
        )
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    seconds = time.process_time() - started
    predicted = pl.Series(list(model.predict(test["text"].to_list())))
    return [(predicted == test["label"]).mean(), round(seconds)]


if __name__ == "__main__":
    steps, *names = sys.argv[1:]
    results = ([name, *run(name, int(steps))] for name in names or FEW_LABELS)
    print_table(["Set", f"SetFit, {steps} steps", "Training, CPU seconds"], results)
