import gzip

import pytest

from textprior.inference.rows import find_column
from textprior.runtime.errors import InputError, InputWarning

CLEAN = 'text,label\n"café, bon",pos\nbad one,neg\n'
ROWS = [{"text": "café, bon", "label": "pos"}, {"text": "bad one", "label": "neg"}]

DIALECTS = {
    "clean": CLEAN,
    "semicolons": "text;label\ncafé, bon;pos\nbad one;neg\n",
    "tabs": "text\tlabel\ncafé, bon\tpos\nbad one\tneg\n",
    "bars": "text|label\ncafé, bon|pos\nbad one|neg\n",
    "declared separator": "sep=^\r\ntext^label\ncafé, bon^pos\nbad one^neg\n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed ends": 'text,label\r"café, bon",pos\r\nbad one,neg\n',
    "no last end": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the rows": 'text,label\n"café, bon",pos,\nbad one,neg,\n',
    "all quoted": '"text","label"\n"café, bon","pos"\n"bad one","neg"\n',
    "spaces around quotes": '"text", "label"\n"café, bon" , "pos"\n"bad one", "neg"\n',
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dialect_reads_as_the_clean_file(read, dialect):
    assert read(DIALECTS[dialect]).to_dicts() == ROWS


@pytest.mark.parametrize("name", ["D.CSV", "d[1].csv", "d*.csv", "d.txt", "d", "d.tsv"])
def test_the_name_does_not_matter(read, name):
    assert read(CLEAN, name).to_dicts() == ROWS


@pytest.mark.parametrize("wanted", [["text"], ["absent"]])
@pytest.mark.parametrize(
    "title", ["Reviews\n", "Reviews,\n,\n", "Reviews, 2024, by us\n\n", "# one, two\n# three\n"]
)
def test_a_title_is_skipped_and_announced(read, title, wanted):
    with pytest.warns(InputWarning, match="title line"):
        assert read(title + CLEAN, wanted=wanted).to_dicts() == ROWS


def test_rows_of_separators_and_repeated_headers_are_counted(read):
    with pytest.warns(InputWarning, match="2 blank rows, the first at line 4"):
        assert read(CLEAN + ",\n,\n").to_dicts() == ROWS
    with pytest.warns(InputWarning, match="1 repeated header, the first at line 4"):
        assert read(CLEAN + CLEAN).to_dicts() == ROWS * 2


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Ce café est “très” bon, mais déjà trop cher – 5 €"),
        ("cp1250", "Żałuję zakupu, jakość jest słaba i część się złamała"),
        ("cp1254", "Kargo hızlı geldi, ama düğmesi çalışmıyor, teşekkürler"),
        ("cp1257", "Puiki prekė, pristatymas greitas, ačiū už pagalbą"),
        ("cp1252", "é"),
        ("cp1251", "Очень хороший товар, доставка быстрая, всем рекомендую этот магазин"),
        ("shift_jis", "この商品はとても良いです。配送も早くて、また買いたいと思います。"),
        ("utf-16-le", "café"),
    ],
)
def test_a_guessed_encoding_is_announced(read, encoding, text):
    with pytest.warns(InputWarning, match=f"guess: '{text}.*encoding="):
        assert read(f"text;label\n{text};a\n".encode(encoding))["text"].to_list() == [text]


def test_a_given_encoding_wins(read):
    assert read("text,label\nłódź,a\n".encode("cp1250"), encoding="cp1250")["text"][0] == "łódź"
    for name in ("klingon", "base64"):
        with pytest.raises(InputError, match="no encoding"):
            read(CLEAN, encoding=name)


def test_the_first_accent_may_come_late(read):
    content = "text,label\n" + ("x" * 999 + ",a\n") * 1200 + "café,b\n"
    with pytest.warns(InputWarning, match="cp1252"):
        assert read(content.encode("cp1252"))["text"][-1] == "café"


def test_a_few_foreign_lines_among_many_english_ones(read):
    content = "text,label\n" + ("plain words only,a\n" * 500 + "Доставка ужасная,b\n") * 2
    with pytest.warns(InputWarning, match="cp1251, which is a guess: 'Доставка ужасная,b'"):
        assert read(content.encode("cp1251"))["text"][-1] == "Доставка ужасная"


@pytest.mark.parametrize("rows", [0, 2_000])
def test_cells_padded_with_nul_are_still_utf8(read, rows):
    texts = ["plain\0\0\0\0"] * rows + ["café".ljust(40, "\0")] * 20
    assert read("text\n" + "\n".join(texts))["text"].to_list() == texts


def test_a_letter_cut_by_the_end_of_a_block(read):
    text = "x" * (2**20 - 6) + "é"
    assert read(f"text\n{text}\n")["text"][0] == text


def test_a_byte_that_does_not_fit_is_refused_with_its_line(read):
    with pytest.raises(InputError, match=r"line 2,002.*not valid utf-8"):
        read(("text,label\n" + "éééé,a\n" * 2_000).encode() + b"\xff,b\n")


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ('"one\r\n\r\ntwo",a\nnext,b\n', ["one\n\ntwo", "next"]),
        ('"well, yes\nand no",a\nnext,b\n', ["well, yes\nand no", "next"]),
        ('5" nail,a\n6" nail,b\n', ['5" nail', '6" nail']),
        ('"say ""hi""",a\n', ['say "hi"']),
        ('"Hi" she said,a\n', ['"Hi" she said']),
        ('"open,a\nnext,b\nlast,a\n', ['"open', "next", "last"]),
        ('"open,a\nnext,b\n"quoted",a\n', ['"open', "next", "quoted"]),
        ('"open,a\n5" nail,b\n', ['"open', '5" nail']),
    ],
)
def test_quotes(read, body, texts):
    assert read("text,label\n" + body)["text"].to_list() == texts


STRAY = 'text,label\nfirst,b\n"open,a\nnext,b\nwidth 5",a\nlast,b\n'


def test_two_stray_quotes_do_not_swallow_the_rows_between_in_tsv(read):
    with pytest.warns(InputWarning, match="opening quote.*line 3"):
        texts = read(STRAY.replace(",", "\t"))["text"].to_list()
    assert texts == ["first", '"open', "next", 'width 5"', "last"]


def test_a_valid_quoted_cell_is_one_cell_in_csv(read):
    with pytest.warns(InputWarning, match="1 quoted cell look like whole rows.*line 3"):
        assert read(STRAY)["text"].to_list() == ["first", "open,a\nnext,b\nwidth 5", "last"]


@pytest.mark.parametrize(
    ("row", "text", "style"),
    [
        (r'"a \"b\", c",x', 'a "b", c', "backslash"),
        (r'"say \"hi\"",x', 'say "hi"', "backslash"),
        (r'"5\" in C:\\",x', '5" in C:\\', "backslash"),
        ("'it''s, ok',x", "it's, ok", "single quotes"),
    ],
)
def test_another_writers_quotes_are_read(read, row, text, style):
    with pytest.warns(InputWarning, match=f"1 row with .*{style}.*line 202"):
        assert read("text,label\n" + "a,b\n" * 200 + row).row(-1) == (text, "x")


def test_a_file_in_single_quotes(read):
    with pytest.warns(InputWarning, match="single quotes"):
        assert read("'text';'label'\n'a;\nb';'x'\n").rows() == [("a;\nb", "x")]


def test_valid_rows_keep_their_backslashes_and_apostrophes(read):
    content = 'text,label\n"C:\\",a\n"x\\""y",b\n\'hi\',c\n'
    assert read(content)["text"].to_list() == ["C:\\", 'x\\"y', "'hi'"]


@pytest.mark.parametrize(
    ("row", "style"), [(r"a\, b,x", "backslash"), ("'a\nb',x", "single quotes")]
)
def test_a_style_that_is_not_read_is_named(read, row, style):
    with pytest.raises(InputError, match=f"line 2: .*{style}"):
        read(f"text,label\n{row}\n")


@pytest.mark.parametrize("row", ["hi, there,pos", "short", "hi, there,"])
def test_a_ragged_row_is_refused_or_counted(read, row):
    content = f'text,label\n"two\nlines",a\n{row}\nlast,b\n'
    with pytest.raises(InputError, match=rf"data.csv, line 4: '{row}'.*skip_bad_rows=True"):
        read(content)
    with pytest.warns(InputWarning, match="skipped 1 bad row, the first at line 4"):
        assert read(content, skip_bad_rows=True)["label"].to_list() == ["a", "b"]


def test_a_header_is_not_taken_for_a_title_when_every_row_is_ragged(read):
    with pytest.raises(InputError, match="line 2"):
        read("body,tag\nhi, there,pos\nbye, now,neg\n")


def test_two_columns_of_one_name(read):
    with pytest.raises(InputError, match="two columns named 'text'"):
        read("text,label,text \na,b,c\n")


def test_other_repeated_columns_are_one_list(read):
    content = "text,tag,label,tag\na,x,p,y\nb,,q,\n"
    assert read(content)["label"].to_list() == ["p", "q"]
    with pytest.warns(InputWarning, match="2 columns named 'tag'"):
        assert read(content, wanted=["text", "tag"])["tag"].to_list() == [["x", "y"], []]


def test_notes_under_an_unnamed_last_column(read):
    assert read("text,label,,\na,p,,\nb,q,see me,\n").rows() == [("a", "p"), ("b", "q")]
    with pytest.raises(InputError, match="line 4"):
        read("text,label,\na,p\nb,q\nhi, there,p\n")


@pytest.mark.parametrize("ids", ['"{""ImportId"":""_recordId""}","{""ImportId"":""QID7""}"\n', ""])
def test_qualtrics_headers_are_not_responses(read, ids):
    with pytest.warns(InputWarning, match="Qualtrics header row"):
        table = read(f"ResponseId,Q7\nResponse ID,Why?\n{ids}R_1,late\n", wanted=["Q7"])
    assert table.rows() == [("R_1", "late")]


def test_a_file_without_a_header(read):
    content = "good one;pos\nbad, very;neg\ntext;neg\n"
    with pytest.raises(InputError, match="columns="):
        find_column(read(content).columns, "text")
    assert read(content, columns=["text", "label"]).rows()[:2] == [
        ("good one", "pos"),
        ("bad, very", "neg"),
    ]


def test_one_column_takes_whole_lines(read):
    assert read('text\nhi, there\n"a, b"\n""\nc;d\n')["text"].to_list() == [
        "hi, there",
        "a, b",
        None,
        "c;d",
    ]
    assert read("hi, there\nbye\n", "d.txt", columns=["text"]).rows() == [("hi, there",), ("bye",)]
    with pytest.warns(InputWarning, match="1 blank row, the first at line 3"):
        assert len(read("text\na\n\nb\n\n")) == 2


def test_cells_stay_as_written(read):
    table = read(",id,text\n0,007,NA\n1,7,\n2,null,a\0b\u2028c\n")
    assert table.columns == ["column_1", "id", "text"]
    assert table.rows() == [("0", "007", "NA"), ("1", "7", None), ("2", "null", "a\0b\u2028c")]


def test_a_megabyte_in_one_cell(read):
    text = 'word, "word"\n' * 100_000
    assert read('text,label\n"' + text.replace('"', '""') + '",a\n').rows() == [(text, "a")]


def test_a_quoted_cell_may_hold_tabs_and_line_breaks(read):
    content = "label\ttext\n" + "a\tone\nb\ttwo\n" * 5 + 'a\t"first line\nsecond\tline"\n'
    assert read(content, "d.tsv").row(-1) == ("a", "first line\nsecond\tline")


def test_stray_quotes_in_a_tsv_file_with_nothing_to_compare(read):
    with pytest.warns(InputWarning, match="opening quote"):
        assert read('id\ttext\n1\t"open\n2\tshut"\n').rows() == [("1", '"open'), ("2", 'shut"')]


@pytest.mark.parametrize("cell", ["1,001", "1.001"])
def test_semicolons_make_a_lone_group_of_three_digits_ambiguous(read, cell):
    content = f"text;kg\na;{cell}\nb;7\n"
    with pytest.raises(InputError, match=r"'kg' holds '1.001'.*number={'kg': ','} for .* or"):
        read(content, numbers={"kg": None})
    assert len(read(content, numbers={"kg": ","})) == 2
    assert len(read(f"{content}c;0{cell[1]}5\n", numbers={"kg": None})) == 3
    assert len(read(content.replace(";", "\t"), numbers={"kg": None})) == 2


HOURS = "".join(f"row {n},{n % 2},{n}\n" for n in range(1, 13))


@pytest.mark.parametrize(
    "last",
    [
        ",Total,78",
        ",Grand total:,",
        "12,Summe,6.5",
        "TOTAL,6,78",
        ",,78",
        ",Celkem,78.0",
        "Total (12 rows),,78",
        ",Sum,=SUM(C2:C13)",
    ],
)
def test_a_last_row_of_totals_is_left_out(read, last):
    with pytest.warns(InputWarning, match="row of totals at the end, at line 14"):
        assert len(read(f"text,label,hours\n{HOURS}{last}\n\n")) == 12


def test_totals_may_take_several_rows(read):
    with pytest.warns(InputWarning, match="row of totals"):
        assert len(read(f"text,label,hours\n{HOURS},Total,78\n,Average,6.5\n")) == 12


@pytest.mark.parametrize(
    "last", ["total,1,13", "total loss,1,13", ",1,13", ",rare,13", "a text,Total,78"]
)
def test_other_last_rows_stay(read, last):
    assert len(read(f"text,label,hours\n{HOURS}{last}\n")) == 13


def test_surveymonkey_headers_are_not_responses(read):
    content = (
        "Respondent ID,Mood?,What broke?,,Why?\n"
        ",Response,Door,Lock,Open-Ended Response\n"
        "1,bad,,Lock,it jams\n"
    )
    for wanted in (["Why?", "Mood?"], ["Why?", "Door", "Lock"]):
        with pytest.warns(InputWarning, match="1 second header row"):
            assert read(content, wanted=wanted).to_dicts() == [
                {
                    "Respondent ID": "1",
                    "Mood?": "bad",
                    "Door": None,
                    "Lock": "Lock",
                    "Why?": "it jams",
                }
            ]


def test_a_row_that_describes_the_columns_is_left_out(read):
    with pytest.warns(InputWarning, match="1 second header row, the first at line 2"):
        assert len(read(f"text,label,hours\nWhat happened,Solved?,in hours\n{HOURS}")) == 12
    assert len(read(f"text,label,hours\nfirst,1,twelve\n{HOURS}")) == 13


def test_a_repeated_header_may_be_spelt_otherwise(read):
    with pytest.warns(InputWarning, match="1 repeated header"):
        assert len(read("text,label\na,b\n\ufeffText, Label\nc,d\n")) == 2
