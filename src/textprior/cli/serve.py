"""`textprior serve`."""

from typing import Annotated

from textprior.cli.options import Model, option, split_list


def serve(
    model: Model,
    host: Annotated[str, option(value="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option(value="N", min=0, max=65535, help="The port.")] = 8000,
    workers: Annotated[int, option(value="N", min=1, help="Server processes.")] = 1,
    allow_host: Annotated[
        list[str] | None, option(value="NAME", help="A host name to answer under, as a proxy's.")
    ] = None,
    root_path: Annotated[
        str, option(value="PATH", help="The prefix under which a proxy shows the server.")
    ] = "",
) -> None:
    """Answer predictions over HTTP."""
    from textprior.serve import run

    run.serve(model, host, port, workers, split_list(allow_host), root_path)
