import unicodedata
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inference.engines import engine, use  # noqa: F401
from textprior.inference import tokens as tokens_module
from textprior.inference.folding import character_classes, normalize
from textprior.inference.tokens import fold, split, token_spans, tokenize


def polars_tokens(texts):
    """The rules of format 1, on the Unicode tables of polars and of this Python."""
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    letters = rf"[\w--{unspaced}]+"
    token = rf"{letters}(?:['’]{letters})*|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*"
    return [
        [unicodedata.normalize("NFKC", one).lower().replace("’", "'") for one in found]
        for found in pl.Series(texts, dtype=pl.String).str.extract_all(token).to_list()
    ]


def spelled(tokens):
    words = [tokens.words[word] for word in tokens.ids]
    return [
        words[start:end] for start, end in zip(tokens.pointers, tokens.pointers[1:], strict=False)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t STOP!", ["don't", "stop", "!"]),
        ("cafe\u0301 café", ["café", "café"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("我爱tea", ["我", "爱", "tea"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("a\0b 😀", ["a", "b", "😀"]),
        (" \n", []),
    ],
)
def test_tokens(text, expected):
    assert spelled(tokenize([text])) == [expected]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text())
def test_spans_point_at_the_tokens(text):
    first = [fold(text[start:end], 1) for start, end in token_spans(text, 1)]
    assert first == spelled(tokenize([text], 1))[0] == split(text, 1)
    assert split(text) == spelled(tokenize([text]))[0]
    for token, (start, end) in zip(split(text), token_spans(text), strict=True):
        assert token in split(text[start:end])


def test_spans_cover_what_folding_drops_or_expands():
    text = "\u200bco\u00adop كَتَبَ ｶﾞ…"
    shown = [text[start:end] for start, end in token_spans(text)]
    assert shown == ["co\u00adop", "كَتَبَ", "ｶﾞ", "…", "…", "…"]


@pytest.mark.parametrize(
    "spellings",
    [
        ["office 5kg", "ｏﬃｃｅ ５㎏", "𝐎𝐟𝐟𝐢𝐜𝐞\u00a05KG"],
        ["it's", "it’s", "it＇s", "it´s", "itʼs"],
        ["ガイド パン", "ｶﾞｲﾄﾞ ﾊﾟﾝ", "カ\u3099イト\u3099 ハ\u309aン"],
        ["葛城", "葛\U000e0100城"],
        ["한글", unicodedata.normalize("NFD", "한글")],
        ["refund", *(f"re{mark}fund" for mark in "\u00ad\u200b\u200c\u200d\u200e\u2060\ufeff")],
        ["café", "cafe\u200d\u0301"],
        ["ممتاز", "مُمْتَاز", "ممتـــاز", "ﻣﻤﺘﺎﺯ"],
        ["كريم 12", "کریم ۱۲", "كريم ١٢"],
        ["שלום", "שָׁלוֹם", "\ufb2aל\ufb4bם"],
        ["замок ёлка все", "за́мок ё́лка всѐ", "ЗАМО́К Е\u0308\u0301ЛКА ВСЕ\u0300"],
        ["ilik", "ILIK", "ılık", "İLİK", "İLİK".lower()],
        ["straße οδός", "STRASSE ΟΔΌΣ"],
        ["brand tm 3 1⁄2", "Brand™ 3½"],
    ],
    ids=lambda spellings: ascii(spellings[0]),
)
def test_spellings_of_a_word_fold_together(spellings):
    assert [split(one) for one in spellings] == [split(spellings[0])] * len(spellings)


@pytest.mark.parametrize(
    "words", ["si sí", "мои мой", "все всё", "ке ќе", "कल काल किल", "か が", "は ば ぱ", "ma mà mã"]
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_marks_that_make_another_word_stay(words, form):
    assert split(unicodedata.normalize(form, words)) == words.split()


def test_the_first_rules_keep_those_spellings_apart():
    assert split("re\u00adfund ılık за́мок", 1) == ["re", "fund", "ılık", "за́мок"]


def test_every_character_folds_as_its_decomposition_and_only_once():
    letters = [chr(code) for code in range(0x20000) if unicodedata.decomposition(chr(code))]
    for letter in letters:
        if not character_classes(letter).isupper():
            tokens = split(f"a {letter} b")
            assert split(unicodedata.normalize("NFD", f"a {letter} b")) == tokens, ascii(letter)
            assert split(" ".join(tokens)) == tokens, ascii(letter)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.text("\u0301\u0316\u0334\u0f73\u0344\uff9e", min_size=15) | st.text("aéか각ᄀ "))
)
def test_normalize_is_that_of_unicodedata(parts):
    for form in ("NFC", "NFKC"):
        assert normalize(form, "".join(parts)) == unicodedata.normalize(form, "".join(parts))


@pytest.mark.parametrize("rules", [1, 2])
@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\uff9e\u0301"])
def test_a_long_run_of_marks_is_sorted_before_unicodedata_sees_it(rules, marks, monkeypatch):
    """Its insertion sort takes a step for each pair of marks that is out of order."""
    text, slow, descents = "a" + marks * 2_000, unicodedata.normalize, []

    def counted(form, text):
        ranks = [unicodedata.combining(part) for one in text for part in slow("NFKD", one)]
        descents.append(sum(a > b > 0 for a, b in pairwise(ranks)))
        return slow(form, text)

    monkeypatch.setattr(unicodedata, "normalize", counted)
    assert "".join(split(text, rules)) == slow("NFKC", text)
    assert descents and not any(descents)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="ascii")) | st.text("a_1' .’é"))
def test_one_text_splits_as_in_a_batch(text):
    assert spelled(tokenize([text] * 20)) == spelled(tokenize([text])) * 20


@pytest.mark.usefixtures("engine")
def test_a_large_batch_in_chunks_equals_each_text_alone(monkeypatch):
    monkeypatch.setattr(tokens_module, "_CHARACTERS_AT_ONCE", 2_000)
    random = np.random.default_rng(0)
    words = ["Tea", "tea", "好", "it's", "!", "É", *(f"w{n}" for n in range(50))]
    texts = [" ".join(random.choice(words, random.integers(60))) for _ in range(300)]
    assert spelled(tokenize(texts)) == [spelled(tokenize([text]))[0] for text in texts]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cn", "Cs"]) | st.sampled_from("aZ_'’ .\u0301日ั")))
def test_the_first_rules_are_those_of_polars(text):
    text = "".join(letter for letter in text if unicodedata.ucd_3_2_0.category(letter) != "Cn")
    assert spelled(tokenize([text], rules=1)) == polars_tokens([text])


def test_each_character_of_unicode_14_splits_and_folds_as_in_polars():
    known = (chr(code) for code in range(0x20100) if unicodedata.category(chr(code)) != "Cs")
    letters = [one for one in known if unicodedata.category(one) != "Cn"]
    letters = [one for one in letters if not character_classes(one).isupper()]
    texts = [f"a{letter}b !{letter}" for letter in letters]
    assert len(texts) > 80_000
    assert spelled(tokenize(texts, rules=1)) == polars_tokens(texts)


def test_characters_newer_than_the_rules_do_not_fold():
    assert fold("\U0001e030É") == "\U0001e030é"  # Unicode 15 makes this modifier letter "а"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text() | st.text("aZ_'’ .\n\r\0\u2028\ufeff\u200b\u0301日Жé…ᄀ\u1161가\u11a8")))
def test_the_kernel_splits_as_python_does(texts):
    texts = [*texts, "\ufeff\ud83d"]
    for name, many in (("numpy", 1), ("numba", 1), ("numba", 1_000)):
        with pytest.MonkeyPatch.context() as patch:
            use(patch, name)
            patch.setattr("textprior.inference.alphabet._MANY_TEXTS", many)
            for rules in (1, 2):
                found = tokenize(texts, rules)
                assert spelled(found) == [split(text, rules) for text in texts]
                openings = [tokens_module.opening_length(text, rules) for text in texts]
                assert found.opening.lengths.tolist() == openings


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_an_opening_is_the_first_line_or_the_first_twenty_tokens(name, monkeypatch):
    use(monkeypatch, name)
    texts = ["Red shoe!\r\nFine", " \n\u200b\nза́мок two \n three", "a " * 30, "a " * 30 + "\nb", ""]
    openings = [["red", "shoe", "!"], ["замок", "two"], ["a"] * 20, ["a"] * 20, []]
    assert spelled(tokenize(texts).opening) == openings
    assert spelled(tokenize(texts).take(np.array([1, 0])).opening) == openings[1::-1]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("aZ' \n\u0301é…\u200b日", max_size=4)), st.sampled_from([1, 2]))
def test_a_mostly_ascii_text_splits_as_any_other(parts, rules):
    text = "It's a long stretch of ASCII, as most texts have, it's".join(parts)
    assert split(text, rules) == tokens_module._split_any(text, rules)


def test_the_kernel_knows_each_character_as_python_does(monkeypatch):
    use(monkeypatch, "numba")
    codes = [*range(0x3400), *range(0xFB00, 0x10000), *range(0x3400, 0x30000, 97)]
    texts = [f"가{letter}b'{letter} !{letter}" for letter in map(chr, codes)]
    found = tokenize(texts)
    assert spelled(found) == list(map(split, texts))
    assert len(set(found.words)) == len(found.words)


def test_take_only_and_counts():
    tokens = tokenize(["a b a", "", "c b"])
    assert spelled(tokens.take(np.array([2, 1, 0]))) == [["c", "b"], [], ["a", "b", "a"]]
    assert spelled(tokens.only(["c", "a"])) == [["a", "a"], [], ["c"]]
    assert tokens.distinct.toarray().tolist() == [[2, 1, 0], [0, 0, 0], [0, 1, 1]]
