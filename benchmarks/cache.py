"""Each case's result is kept for as long as the code that it ran stays the same."""

import ast
import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = REPOSITORY / "benchmarks" / ".cache"


def cached(
    case: Sequence[object], compute: Callable[[], Any], depends_on: Sequence[str] | None = None
) -> Any:
    """Return the JSON result of one case. Delete its file to rerun it, as after a change of data.

    A case depends on every file of ours and every library that the process has loaded. A peer runs
    none of our source, so it names its own in `depends_on`, and outlives changes to the rest.
    """
    benchmark, *rest = (re.sub(r"[^\w.=+-]", "_", str(part)) for part in case)
    path = CACHE / benchmark / f"{'-'.join(rest)}.json"
    current = _fingerprints()
    if path.exists():
        kept = json.loads(path.read_text())
        if kept["code"].items() <= current.items():
            return kept["result"]
    before = os.times().children_user
    result = compute()
    if depends_on is not None:
        ran = set(depends_on)
    elif os.times().children_user > before:
        ran = set(current)  # what another process imported is not known here
    else:
        ran = _imported() & current.keys()
    text = json.dumps({"result": result, "code": {name: current[name] for name in sorted(ran)}})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_text(text)
    path.with_suffix(".part").replace(path)
    return json.loads(text)["result"]


def models_folder() -> Path:
    """For fitted models that several cases use. Any change of code gives another folder."""
    code = json.dumps(_fingerprints(), sort_keys=True).encode()
    return CACHE / "models" / hashlib.sha256(code).hexdigest()[:16]


@cache
def _fingerprints() -> dict[str, str]:
    """Each library's version, and a hash of each of our files apart from comments and layout."""
    found = {one.name: one.version for one in metadata.distributions()}
    for file in [*REPOSITORY.glob("src/**/*.py"), *REPOSITORY.glob("benchmarks/*.py")]:
        tree = ast.dump(ast.parse(file.read_bytes()))
        found[file.relative_to(REPOSITORY).as_posix()] = hashlib.sha256(tree.encode()).hexdigest()
    return found


def _imported() -> set[str]:
    """The libraries and the files of ours that this process has loaded."""
    libraries, names = metadata.packages_distributions(), set()
    for name, module in list(sys.modules.items()):
        names.update(libraries.get(name, ()))
        file = Path(vars(module).get("__file__") or "/") if module else Path("/")
        if file.is_relative_to(REPOSITORY):
            names.add(file.relative_to(REPOSITORY).as_posix())
    return names
