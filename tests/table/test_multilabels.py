import pytest

from textprior.runtime.errors import InputError


def test_files_keep_empty_cells_and_several_marks(read):
    assert read("text,tags\nx,\n,a;b\n", labels="Tags").rows() == [("x", ""), (None, "a;b")]
    lines = "__label__a __label__b one\n__label__b two\nthree\n"
    assert read(lines, "a.txt", labels="label")["label"].to_list() == [["a", "b"], ["b"], []]
    assert read("no mark, first\n" + lines, "a.txt", labels="label").row(0) == (
        [],
        "no mark, first",
    )
    assert len(read(lines, "a.txt", wanted=["text"])) == 3
    with pytest.raises(InputError, match=r"line 1: it has several labels.*multilabel=True"):
        read(lines, "a.txt")
