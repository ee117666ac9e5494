"""Which encoders suit a table's language. Nothing is downloaded to find out."""

from collections.abc import Sequence
from statistics import median

import regex

ENGLISH = "intfloat/e5-small-v2"
ENGLISH_SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED, _CHARACTERS_READ = 2000, 1000
_CHARACTERS_OF_A_SHORT_TEXT, _FEWEST_INTENTS, _MOST_ROWS_AN_INTENT = 200, 10, 200
_MOST_FOREIGN_TEXTS = 0.1
_FEWEST_ENGLISH_WORDS = 0.03  # of all words; prose has ten times as many, headlines five
_WORDS_OF_A_SENTENCE = 6
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_LINK = regex.compile(r"\S*(?:://|www\.|@)\S*")
_OTHER_SCRIPT = regex.compile(r"[^\p{Latin}\P{L}]")
# Common words that belong to one side only: "a", "in", "die" and "no" tell nothing.
_ENGLISH_WORDS = frozenset(
    """the and of to for with that this it you your my not are be have has from but they what how
    when why can does did would should there about at by she his our if out up just very""".split()  # noqa: SIM905
)
_OTHER_WORDS = frozenset(
    """der das und ist nicht ich ein eine mit auf sehr ne le les des du et est je une pas pour dans
    sur avec el los las que es una por para muy del pero mi de la en il di che sono della um uma
    foi meu muito het een ik niet zijn och att jag inte ikke og jeg det er nie jest ve bir bu ja
    ei ole yang dan tidak saya ini dengan untuk ang mga ng na ako kwa ya hai nahi ka ki""".split()  # noqa: SIM905
)


def choose_encoders(texts: Sequence[str], rows: int, classes: int) -> list[str]:
    """Many classes of short texts are intents or topics. With few rows for each, an encoder that
    was trained on paraphrases adds about a point; on sentiment or large tables it adds nothing."""
    if not is_english(texts):
        return [MULTILINGUAL]
    short = median(len(text) for text in _sample(texts)) <= _CHARACTERS_OF_A_SHORT_TEXT
    paired = short and classes >= _FEWEST_INTENTS and rows <= _MOST_ROWS_AN_INTENT * classes
    return [ENGLISH, ENGLISH_SENTENCES] if paired else [ENGLISH]


def is_english(texts: Sequence[str]) -> bool:
    """Whether nearly all the texts are. A few names or quotations in other scripts do not count."""
    foreign = english_words = words = count = 0
    for text in _sample(texts):
        plain = _LINK.sub(" ", text[:_CHARACTERS_READ]).lower()
        if not (found := _WORD.findall(plain)):
            continue
        english = sum(word in _ENGLISH_WORDS for word in found)
        other = sum(1 if word in _OTHER_WORDS else 0.5 * (not word.isascii()) for word in found)
        other_script = len(_OTHER_SCRIPT.findall(plain)) > 0.2 * sum(map(len, found))
        foreign += other_script or (other > english and other > 0.1 * len(found))
        english_words, words, count = english_words + english, words + len(found), count + 1
    if foreign > _MOST_FOREIGN_TEXTS * count:
        return False
    # Sentences with no English words are in a language that is not listed; keywords need none.
    return english_words >= _FEWEST_ENGLISH_WORDS * words or words < _WORDS_OF_A_SENTENCE * count


def _sample(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: max(1, len(texts) // _TEXTS_SAMPLED)]
