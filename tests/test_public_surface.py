"""The names, signatures, flags and routes that programs rely on.

After a deliberate change, write the list again with `python -m tests.test_public_surface`, and
give the upgrade step in CHANGELOG.md if something was removed.
"""

import inspect
from pathlib import Path

import typer.main

import textprior
from textprior.cli.app import app
from textprior.serve.app import create_app

PINNED = Path(__file__).with_name("public_surface.txt")


def signature(function):
    """Without annotations, which each version of Python prints differently."""
    found = inspect.signature(function)
    parameters = [one.replace(annotation=one.empty) for one in found.parameters.values()]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def python_names():
    for name in sorted(textprior.__all__):
        public = getattr(textprior, name)
        yield f"{name}{signature(public)}"
        owners = [one for one in getattr(public, "__mro__", []) if "textprior" in one.__module__]
        members = {key: value for one in reversed(owners) for key, value in vars(one).items()}
        for key, member in sorted(members.items()):
            if key.startswith("_") or key.endswith("_request"):  # scikit-learn's routing
                continue
            if isinstance(member, property):
                yield f"{name}.{key}"
            elif inspect.isfunction(member) or isinstance(member, classmethod):
                yield f"{name}.{key}{signature(getattr(public, key))}"


def flags():
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        for parameter in command.params:
            yield f"textprior {name} {' '.join(parameter.opts + parameter.secondary_opts)}"


def routes():
    model = textprior.TextClassifier().fit(["a b", "a c", "d e", "d f"], ["x", "x", "y", "y"])
    for route in create_app(model)._app.routes:
        yield f"{' '.join(sorted(route.methods))} {route.path}"


def surface():
    return [*python_names(), *flags(), *routes()]


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text("utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n", "utf-8")
