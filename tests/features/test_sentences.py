import pytest

from textprior.groups.cooccurrence import split_sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("It works. Dr. Lee agrees! Why?", ["It works.", "Dr. Lee agrees!", "Why?"]),
        ("a line that is\nwrapped here.", ["a line that is\nwrapped here."]),
        ("one a line . \nin lower case ?\r\nyes", ["one a line .", "in lower case ?", "yes"]),
        ("A title\n\nIts body", ["A title", "Its body"]),
        ("很好。不好！", ["很好。", "不好！"]),
        (" \n ", []),
        ("", []),
    ],
)
def test_sentences(text, sentences):
    assert split_sentences([text]) == sentences


@pytest.mark.parametrize("text", ["a\0b. C", '"Hi.\n" she said. 🙂 Fine', "ดีมาก ครับ", ". " * 500])
def test_no_character_is_lost(text):
    assert "".join("".join(split_sentences([text, text])).split()) == "".join(text.split()) * 2
