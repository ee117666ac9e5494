import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULE_OF = {"scikit_learn": "sklearn"}


def test_the_source_imports_only_what_is_declared_and_all_of_the_base_install():
    """A development environment has more, so no other test would notice."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

    def modules(requirements):
        names = (re.match(r"[\w-]+", one)[0].replace("-", "_") for one in requirements)
        return {MODULE_OF.get(name, name) for name in names}

    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                imported |= {name.partition(".")[0] for name in names}
    imported -= {"textprior", *sys.stdlib_module_names}
    base, extras = modules(project["dependencies"]), project["optional-dependencies"]
    optional = modules(
        one for name in extras.keys() - {"dev", "benchmarks"} for one in extras[name]
    )
    brought = {"distributed", "llvmlite", "ml_dtypes", "pandas"}  # by dask, numba, onnx, a caller
    assert imported - base - optional <= brought
    assert base <= imported
