import gzip
from email.message import EmailMessage

import pytest

from textprior.runtime.errors import InputWarning
from textprior.table.read import ReadOptions, read_table

ROW = {
    "text": "Café bill\nCharged twice.\nFrom today, I stop.",
    "sender": "ann@example.com",
    "date": "2024-03-01 09:05:00+01:00",
}


def mail(body="Charged twice.\nFrom today, I stop.\n", **how):
    message = EmailMessage()
    message["Subject"] = "Café bill"
    message["From"] = "Änn <Ann@Example.com>"
    message["Date"] = "Fri, 01 Mar 2024 09:05:00 +0100"
    message.set_content(body, **how)
    return message


def with_attachments():
    message = mail()
    message.add_alternative("<p>Something else</p>", subtype="html")
    message.add_attachment(bytes(range(256)), maintype="image", subtype="png")
    message.add_attachment("a log", filename="log.txt")
    return message


HTML = "<style>p {}</style><p>Charged\n<b>tw</b>ice.</p>From&nbsp;today, I stop.<script>x</script>"


@pytest.mark.parametrize(
    "content",
    [
        bytes(mail()),
        bytes(mail()).replace(b"\n", b"\r\n"),
        bytes(mail(cte="base64", charset="cp1252")),
        bytes(mail(HTML, subtype="html")),
        bytes(mail()).replace(b'charset="utf-8"', b'charset="unknown-8bit"'),
        bytes(mail()).replace(b"=?utf-8?q?Caf=C3=A9?=", "Café".encode()),
        bytes(with_attachments()),
    ],
    ids=["plain", "crlf", "base64", "html", "odd charset", "raw header", "attachments"],
)
def test_a_mail_gives_its_subject_and_readable_body(read, content):
    assert read(content, "a.eml").select(*ROW).to_dicts() == [ROW]


def test_odd_mails_never_end_the_job(tmp_path):
    contents = [
        b"Subject: cut\nDate: soon\n\ncaf\xc3",
        b"From: <\nContent-Type: multipart/mixed; boundary=\n\n\0",
        b"",
        bytes(mail()),
    ]
    (tmp_path / "billing").mkdir()
    for number, content in enumerate(contents):
        (tmp_path / "billing" / f"{number}.EML").write_bytes(content)
    with pytest.warns(InputWarning, match="could not be decoded in .*billing/0.EML"):
        table = read_table(tmp_path)
    assert table["label"].to_list() == ["billing"] * 4
    assert table.select(*ROW).row(0) == ("cut\ncaf\ufffd", None, None)
    assert table.select(*ROW).row(3, named=True) == ROW


def test_an_mbox_gives_a_row_for_each_mail(read, tmp_path):
    escaped = bytes(mail()).replace(b"\nFrom today", b"\n>From today")
    content = (b"From ann@example.com Fri Mar  1 09:05:00 2024\n" + escaped + b"\n") * 2
    expected = [{"label": "billing", **ROW}] * 2
    assert read(content, "billing.mbox").drop("file").to_dicts() == expected
    assert read_table(tmp_path).drop("file").to_dicts() == expected
    assert read(content, "billing").drop("file").to_dicts() == expected
    assert read(gzip.compress(content), "billing.mbox.gz").drop("file").to_dicts() == expected


def test_a_file_of_another_name_in_a_folder_is_a_mail_only_on_request(tmp_path):
    (tmp_path / "1").write_bytes(bytes(mail()))
    assert read_table(tmp_path)["text"][0].startswith("Subject: ")
    assert read_table(tmp_path, ReadOptions(format="eml"))["text"][0] == ROW["text"]
