"""Which encoders suit a table's language. Nothing is downloaded to find out."""

from collections.abc import Sequence
from statistics import median

import py3langid
import regex

ENGLISH = "intfloat/e5-small-v2"
ENGLISH_SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED, _CHARACTERS_READ = 2000, 300
_CHARACTERS_OF_A_SHORT_TEXT, _FEWEST_INTENTS, _MOST_ROWS_AN_INTENT = 200, 10, 200
# The multilingual encoder is the weaker one on English, so it must have many texts to gain on.
_MOST_FOREIGN_TEXTS = 0.25
# Single words are often taken for another language, so doubtful texts are judged again together.
_DOUBTFUL, _FOREIGN = 5.0, 10.0  # the log odds against English: of one text, and of a group
_TEXTS_A_GROUP = 10
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}']*")
_LINK = regex.compile(r"\S*(?:://|www\.|@)\S*")


def choose_encoders(
    texts: Sequence[str], rows: int, classes: int, listed: bool = False
) -> list[str]:
    """Return the names of the encoders for a table.

    Many classes of short texts are intents or topics. With few rows for each, an encoder that was
    trained on paraphrases adds about a point. On sentiment or large tables it adds nothing.
    It is also the better one at matching texts to the descriptions of `listed` classes.
    """
    if not is_english(texts):
        return [MULTILINGUAL]
    short = median(len(text) for text in _sample(texts)) <= _CHARACTERS_OF_A_SHORT_TEXT
    are_intents = short and classes >= _FEWEST_INTENTS
    paired = (are_intents or listed) and rows <= _MOST_ROWS_AN_INTENT * classes
    return [ENGLISH, ENGLISH_SENTENCES] if paired else [ENGLISH]


def is_english(texts: Sequence[str]) -> bool:
    """Return whether nearly all the texts are English. Names, links and codes do not count."""
    plain = [_words_of(text) for text in _sample(texts)]
    plain = [text for text in plain if text]
    doubtful = [text for text in plain if _odds_against_english(text) > _DOUBTFUL]
    foreign = 0
    for start in range(0, len(doubtful), _TEXTS_A_GROUP):
        group = doubtful[start : start + _TEXTS_A_GROUP]
        if _odds_against_english(" ".join(group)) > _FOREIGN:
            foreign += len(group)
    return foreign <= _MOST_FOREIGN_TEXTS * len(plain)


def _words_of(text: str) -> str:
    start = _LINK.sub(" ", text[:_CHARACTERS_READ])
    return " ".join(_WORD.findall(start.lower()))


def _odds_against_english(words: str) -> float:
    scores = dict(py3langid.rank(f" {words} "))
    return max(scores.values()) - scores["en"]


def _sample(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: max(1, len(texts) // _TEXTS_SAMPLED)]
