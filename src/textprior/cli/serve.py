"""`textprior serve`."""

from typing import Annotated

from textprior.cli.options import Model, option


def serve(
    model: Model,
    host: Annotated[str, option(value="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option(value="N", min=0, max=65535, help="The port.")] = 8000,
    workers: Annotated[int, option(value="N", min=1, help="Server processes.")] = 1,
) -> None:
    """Answer predictions over HTTP."""
    from textprior.serve import run

    run.serve(model, host, port, workers)
