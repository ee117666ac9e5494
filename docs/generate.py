"""The pages that are made from something else: the commands' page, and the site's home page.

Run this file to rewrite reference/commands.md. MkDocs loads it for its hook, `on_files`.
"""

from pathlib import Path

from typer import Context
from typer.main import get_command

from textprior.cli.app import app

DOCS = Path(__file__).parent
COMMANDS_PAGE = DOCS / "reference" / "commands.md"
_OPENING = """\
<!-- Written by docs/generate.py. To change it, change the commands' help and run `make docs`. -->

# Commands

This page is what `textprior COMMAND --help` prints. [Training](training.md) says more about the
options of `train`, and [Results](results.md) describes what the other commands give.
"""


def commands_page():
    """Return the help of every command, as Markdown."""
    group = get_command(app)
    parent = Context(group, info_name="textprior", terminal_width=100, **group.context_settings)
    sections = [_OPENING]
    for name, command in group.commands.items():
        text = command.get_help(Context(command, parent=parent, info_name=name))
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


def on_files(files, config):
    """Add the README as the home page, and the changelog, which both lie above docs/."""
    from mkdocs.structure.files import File

    for name, page in (("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        text = (DOCS.parent / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


if __name__ == "__main__":
    COMMANDS_PAGE.write_text(commands_page(), "utf-8")
