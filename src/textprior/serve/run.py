"""Starting the server."""

import gc
import ipaddress
import multiprocessing
import os
import re
import shutil
import signal
import socket
import threading
from functools import partial
from pathlib import Path
from typing import Any

from textprior.estimators.classifier import TextClassifier, load
from textprior.inference.acceleration import ACCELERATION
from textprior.inference.scorer import Scorer
from textprior.runtime.cores import thread_count
from textprior.runtime.errors import InputError, require_extra, warn
from textprior.runtime.temporary import temporary_folder
from textprior.serve.limits import SHUTDOWN_SECONDS

TOKEN_VARIABLE = "TEXTPRIOR_TOKEN"
_MODEL_VARIABLE = "_TEXTPRIOR_SERVED_MODEL"  # uvicorn's workers take no arguments
_METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # where they keep their counts


def serve(
    model_path: str | os.PathLike[str], host: str = "127.0.0.1", port: int = 8000, workers: int = 1
) -> None:
    """Answer requests until the process is told to stop."""
    require_extra("serve", "fastapi", "httptools", "prometheus_client", "uvicorn")
    import uvicorn

    from textprior.serve.connection import Connection

    token = _token()
    classifier = load(model_path)  # a bad model is refused here, once, and not by every worker
    _check_address(host, port)
    if token is None and not _is_loopback(host):
        warn(
            f"Listening on {host!r} with no token: anyone who can reach this machine can use the "
            f"model. Set {TOKEN_VARIABLE}, or leave out --host."
        )
    run = partial(
        uvicorn.run,
        host=host,
        port=port,
        workers=workers,
        http=Connection,
        ws="none",
        access_log=False,
        proxy_headers=False,  # nothing here reads the client's address
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    if workers == 1:
        return run(_ready_app(classifier, token))
    del classifier
    os.environ[_MODEL_VARIABLE] = str(Path(model_path).resolve())
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, str(max(1, thread_count() // workers)))
    with temporary_folder() as folder:
        os.environ[_METRICS_VARIABLE] = str(folder)
        run(f"{__name__}:{_worker_app.__name__}", factory=True)


def _worker_app() -> Any:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return _ready_app(load(os.environ[_MODEL_VARIABLE]), _token())


def _ready_app(classifier: TextClassifier, token: str | None) -> Any:
    """What a first request or a large one would have to load is loaded now."""
    from textprior.serve.app import create_app

    trained = classifier.trained_
    if isinstance(trained.model, Scorer):
        ACCELERATION.load()
    trained.probabilities(trained.schema.dataset([dict.fromkeys(trained.schema.columns)]))
    app = create_app(classifier, token)
    gc.freeze()  # or each full collection would walk every library's objects while clients wait
    return app


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its workers, nor tidy up after them."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(os.environ[_METRICS_VARIABLE], ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)


def _token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE)
    # An empty one is most often a secret that failed to arrive, so it must not open the server.
    if token is not None and not re.fullmatch("[!-~]+", token.strip()):
        raise InputError(
            f"{TOKEN_VARIABLE} is empty, or holds spaces or characters beyond ASCII. "
            "Set it to a long random word, or unset it."
        )
    return token and token.strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _check_address(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except (OSError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {getattr(error, 'strerror', None) or error}. "
            "Choose another --port, or a --host that is an address of this machine."
        ) from error
