"""Choosing an encoder by the table's language."""

import pytest

pytest.importorskip("py3langid")

from textprior.features.encoder.choice import (
    ENGLISH,
    ENGLISH_SENTENCES,
    MULTILINGUAL,
    choose_encoders,
)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("My card has not arrived yet, what can I do?", ENGLISH),
        ("USB charger cable 2m black", ENGLISH),
        ("We had a crème brûlée at the café in Köln", ENGLISH),
        ("Meine Karte ist noch nicht angekommen", MULTILINGUAL),
        ("No ha llegado mi tarjeta", MULTILINGUAL),
        ("Kartu saya belum sampai", MULTILINGUAL),
        ("Ikhadi lami alikafiki namanje ngenzeni ngicela usizo", MULTILINGUAL),
        ("Моя карта ещё не пришла", MULTILINGUAL),
        ("我的 iPhone 还没到", MULTILINGUAL),
    ],
)
def test_the_encoder_knows_the_language(text, name):
    assert choose_encoders([text] * 5 + [""], 100, 3) == [name]


def test_a_mixed_table_is_multilingual_and_intents_get_two_encoders():
    english, german = ["Where is my card?"], ["Wo ist meine Karte?"]
    assert choose_encoders(english * 7 + german * 3, 100, 3) == [MULTILINGUAL]
    assert choose_encoders(english * 87 + german * 13, 100, 3) == [ENGLISH]
    assert choose_encoders(english * 97 + german * 3, 100, 20) == [ENGLISH, ENGLISH_SENTENCES]


@pytest.mark.parametrize(
    ("subjects", "name"),
    [
        ("Heizung kalt,Fenster undicht,Miete zu hoch,Aufzug steht,Keller nass", MULTILINGUAL),
        ("Facture incorrecte,Colis perdu,Livraison manquante,Commande annulee", MULTILINGUAL),
        ("Factura incorrecta,Impresora rota,Paquete perdido,Cobro doble", MULTILINGUAL),
        ("Fattura errata,Pacco smarrito,Account bloccato,Password dimenticata", MULTILINGUAL),
        ("FACTUUR FOUT,PAKKET KWIJT,BETALING MISLUKT,WACHTWOORD VERGETEN", MULTILINGUAL),
        ("Tagihan salah,Printer rusak,Paket hilang,Pesanan batal", MULTILINGUAL),
        ("Invoice wrong,Printer broken,Parcel lost,Refund,VPN down,Outlook crash", ENGLISH),
        ("Starbucks,Walmart,Uber trip,AMZN Mktp US,SHELL OIL 5744,Netflix", ENGLISH),
        ("12345,#7,", ENGLISH),
    ],
)
def test_subjects_without_small_words_show_their_language_too(subjects, name):
    assert choose_encoders(subjects.split(","), 100, 3) == [name]
