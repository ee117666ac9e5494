"""`textprior demo`."""

from pathlib import Path
from typing import Annotated

from textprior.cli.evaluate import evaluate
from textprior.cli.explain import explain
from textprior.cli.fitting import Fitting
from textprior.cli.flags import command
from textprior.cli.options import ReadingFlags, option
from textprior.cli.predict import predict
from textprior.cli.terminal import say
from textprior.cli.train import train
from textprior.runtime.layout import table


def demo(
    out: Annotated[Path, option(value="DIR", help="The folder to write.")] = Path("textprior-demo"),
) -> None:
    """Train, evaluate, predict and explain, on synthetic reviews.

    It also writes the synthetic tables that the manual's guides use.
    """
    import polars as pl

    from textprior.tasks.demo import write_demo_tables
    from textprior.tasks.samples import write_samples

    training_rows, test_rows = map(str, write_demo_tables(out))
    model, predictions = out / "model.tprior", out / "predictions.csv"
    report = out / "report.html"
    say(f"Wrote synthetic reviews to {out}. They are generated: no person wrote or rated them.")
    say(f"The tables for the manual's guides are in its folders {', '.join(write_samples(out))}.")

    _announce("train", training_rows, "--meta", "user,product", "-o", model)
    train(
        [training_rows],
        output=model,
        fitting=Fitting(meta=["user,product"]),
        reading=ReadingFlags(),
    )

    _announce("evaluate", model, test_rows, "--report", report)
    evaluate(model, test_rows, report=report, reading=ReadingFlags())

    _announce("predict", model, test_rows, "--keep", "text,user", "-o", predictions)
    predict(model, [test_rows], output=predictions, keep=["text,user"], reading=ReadingFlags())
    predicted = pl.read_csv(predictions.read_bytes())
    first = predicted[:5].select("text", "user", "prediction", pl.col("confidence").round(2))
    say(*table([first.columns, *first.rows()], left=2, width=46))

    # A review whose reading depends on who wrote it.
    row = predicted["text"].str.contains("sick").arg_true()[0] + 1
    _announce("explain", model, test_rows, "--row", row, "--what-if", "user=u1")
    explain(model, test_rows, row=[row], what_if=["user=u1"], reading=ReadingFlags())
    say(f"Open the report in a browser: {report.resolve()}")


def _announce(*words: object) -> None:
    say("", f"$ {command(*words)}")
