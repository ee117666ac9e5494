"""A zip of one table, or a workbook, which is a zip too."""

import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

import polars as pl

from textprior.runtime.display import listed, printable
from textprior.runtime.errors import InputError
from textprior.runtime.reading import open_for_reading
from textprior.table.formats import format_of, is_clutter
from textprior.table.limits import check_expansion
from textprior.table.options import Reading
from textprior.table.source import Source, on_disk, refusing_damage, source_of
from textprior.table.workbook import WORKBOOK, read_workbook

_DOCUMENTS = {
    "xl/workbook.bin": "an xlsb workbook",
    "content.xml": "an OpenDocument file",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "a Numbers or Pages document",
}

MemberReader = Callable[[Source, str], Iterator[pl.DataFrame]]


def read_zip(
    source: Source, reading: Reading, kind: str, read_member: MemberReader | None
) -> Iterator[pl.DataFrame]:
    """Read the one table. `kind` is what a refusal calls the file.

    Without `read_member`, it must be a workbook.
    """
    with on_disk(source) as path, open_for_reading(path) as packed:
        with refusing_damage(source.name, kind):
            archive = zipfile.ZipFile(packed)
        with archive:
            if WORKBOOK in archive.namelist():
                with refusing_damage(source.name, "xlsx workbook"):
                    packed.seek(0)
                    yield from read_workbook(archive, packed.read(), reading)
                return
            member = _table_in(archive, source.name)
            if read_member is None:
                raise InputError(f"{source.name} is a zip inside a zip. Unpack it.")
            check_expansion(source.name, path.stat().st_size, member.file_size)
            name = f"{source.name} ({printable(member.filename)})"
            with refusing_damage(source.name, kind), archive.open(member.filename) as file:
                yield from read_member(source_of(file, name), member.filename)


def _table_in(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    for part in _DOCUMENTS.keys() & set(archive.namelist()):
        raise InputError(f"{name} is {_DOCUMENTS[part]}. Save it as xlsx or CSV.")
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(is_clutter, PurePosixPath(member.filename).parts))
    ]
    tables = [member for member in files if format_of(member.filename)] or files
    if len(tables) != 1:
        raise InputError(
            f"{name} holds {listed([member.filename for member in tables]) or 'no file'}, but a "
            "zip must hold one table. Unpack it, and name the files or the folder."
        )
    return tables[0]
