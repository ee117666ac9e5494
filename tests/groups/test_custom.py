import pytest

from textprior.groups.members import custom_groups, read_word_lists
from textprior.runtime.errors import InputError


def test_a_file_reads_as_the_lists_that_it_spells(tmp_path):
    path = tmp_path / "groups.txt"
    path.write_bytes("\ufeffgood, great\r\n\r\nbad\tpoor  naïve\n".encode())
    lists = [{"great", "good"}, [], ("bad", "poor", "naïve")]
    assert read_word_lists(path) == read_word_lists(str(path)) == read_word_lists(lists)


def test_words_match_as_tokens_do():
    index = {"good": 0, "new": 1, "york": 2, "喜": 3, "欢": 4}
    groups = custom_groups([["GOOD", "absent"], ["absent"], ["New York"], ["喜欢"]], index)
    assert [group.tolist() for group in groups] == [[0], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no-such-file.txt", "Cannot read no-such-file.txt"),
        (["good", "great"], "Group 1 of word_groups is not a list of words"),
        ([["good"], [1, 2]], "Group 2"),
        ([[]], "holds no words"),
        (7, "one group a line"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(InputError, match=message):
        read_word_lists(source)


def test_another_encoding_is_refused(tmp_path):
    (tmp_path / "groups.txt").write_text("naïve", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_word_lists(tmp_path / "groups.txt")
