"""Starting the server."""

import gc
import ipaddress
import json
import multiprocessing
import os
import re
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textprior.estimators.estimator import Estimator
from textprior.estimators.regressor import load
from textprior.inference.acceleration import ACCELERATION
from textprior.inference.cascade import Cascade
from textprior.inference.scorer import Scorer
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, require_extra, warn
from textprior.runtime.quotas import thread_count
from textprior.runtime.temporary import temporary_folder
from textprior.serve.limits import IDLE_SECONDS, SHUTDOWN_SECONDS

if TYPE_CHECKING:
    from textprior.serve.gate import Access

TOKEN_VARIABLE = "TEXTPRIOR_TOKEN"
_ARGUMENTS_VARIABLE = "_TEXTPRIOR_SERVE_ARGUMENTS"  # uvicorn's workers take no arguments
_METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # where they keep their counts
_LOOPBACK_HOSTS = ("localhost", "*.localhost", "127.0.0.1", "[::1]")
_HOST_AND_PORT = re.compile(r"(\*|(?:\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?", re.ASCII)


def serve(
    model_path: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    allow_host: str | Sequence[str] = (),
    root_path: str = "",
) -> None:
    """Answer requests until the process is told to stop.

    `allow_host` has the names, besides loopback's, under which the server may be called.
    `root_path` is the prefix under which a proxy shows it.
    """
    require_extra("serve", "fastapi", "httptools", "prometheus_client", "uvicorn")
    import uvicorn

    from textprior.serve.connection import Connection
    from textprior.serve.gate import Access

    token = _token()
    access = Access(token, _allowed_hosts(host, allow_host, token), _checked_prefix(root_path))
    classifier = load(model_path)  # a bad model is refused here, once, and not by every worker
    _check_address(host, port)
    if token is None and not _is_loopback(host):
        warn(
            f"Listening on {host!r} with no token: anyone who can reach this machine can use the "
            f"model. Set {TOKEN_VARIABLE}, or leave out ",
            Parameter("host"),
            ".",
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
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    if workers == 1:
        return run(_ready_app(classifier, access))
    del classifier
    arguments = [str(Path(model_path).resolve()), access.hosts, access.root_path]
    os.environ[_ARGUMENTS_VARIABLE] = json.dumps(arguments)
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, str(max(1, thread_count() // workers)))
    with temporary_folder() as folder:
        os.environ[_METRICS_VARIABLE] = str(folder)
        run(f"{__name__}:{_worker_app.__name__}", factory=True)


def _worker_app() -> Any:
    from textprior.serve.gate import Access

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    model_path, hosts, root_path = json.loads(os.environ[_ARGUMENTS_VARIABLE])
    return _ready_app(load(model_path), Access(_token(), tuple(hosts), root_path))


def _ready_app(classifier: Estimator, access: "Access") -> Any:
    """Return the application, after loading all that a first or a large request would need."""
    from textprior.serve.app import create_app

    trained = classifier.trained_
    if isinstance(trained.model, Scorer | Cascade):
        ACCELERATION.load()
    trained.probabilities(trained.schema.dataset([dict.fromkeys(trained.schema.columns)]))
    app = create_app(classifier, access)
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


def _allowed_hosts(
    host: str, allow_host: str | Sequence[str], token: str | None
) -> tuple[str, ...]:
    """Return the names that a request's `Host` header may have.

    On loopback with no token, only this check keeps web pages from reading the model.
    """
    if not allow_host and (token is not None or not _is_loopback(host)):
        return ("*",)
    hosts = [*_LOOPBACK_HOSTS, f"[{host}]" if ":" in host else host]
    for name in [allow_host] if isinstance(allow_host, str) else allow_host:
        found = _HOST_AND_PORT.fullmatch(name)
        if found is None:
            raise InputError(
                f"{quoted(name)} is no host name. Give the name alone, as in ",
                Parameter("allow_host", "models.example.com"),
                ".",
            )
        hosts.append(found[1])
    return tuple(hosts)


def _checked_prefix(root_path: str) -> str:
    """Return the prefix with a slash at its start and none at its end, or nothing."""
    prefix = root_path.strip("/")
    if not re.fullmatch(r"[\w.~@+/-]*", prefix, re.ASCII):
        raise InputError(
            f"{quoted(root_path)} is no path. Give the proxy's prefix alone, as in ",
            Parameter("root_path", "/models/tickets"),
            ".",
        )
    return f"/{prefix}" if prefix else ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _check_address(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            if sys.platform != "win32":  # there, the option would hide a port that is in use
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except (OSError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {getattr(error, 'strerror', None) or error}. "
            "Choose another ",
            Parameter("port"),
            ", or a ",
            Parameter("host"),
            " that is an address of this machine.",
        ) from error
