"""Files that do not say which code page they were saved in. The sentences are model-written."""

import pytest

from tallybayes._encodings import guess_encoding

SENTENCES = [
    ("cp1250", "čištění střechy|měsíční jízdenka|příliš žluťoučký kůň|děkuji za odpověď"),
    ("cp1250", "dziękuję za wiadomość|proszę o szybką odpowiedź|łóżko jest wygodne|błąd w rachunku"),
    ("cp1254", "siparişim henüz gelmedi|ürünü değiştirmek istiyorum|kargo çok hızlıydı|yardım için sağ olun"),
    ("cp950", "這裏有優惠|恒久免費的服務|請在明天之前回覆|會議改到下午三點"),
    ("cp1252", "a instalação não terminou|as opções são poucas|você já pagou a conta|o cartão está válido"),
    ("cp1252", "el niño llegó mañana|¿dónde está la señal?|la compañía cerró|un año más"),
    ("cp1252", "la crème est très fraîche|où est la bibliothèque|à côté de l’hôtel|il a déjà payé"),
    ("cp1252", "de coördinaten zijn geïnstalleerd|de ruïne is gesloten|twee ideeën|het café is open"),
    ("cp1252", "win £500 today|call now for £1.50 a minute|see you at noon|it costs £20"),
]


@pytest.mark.parametrize(("encoding", "sentences"), SENTENCES, ids=range(len(SENTENCES)))
def test_a_code_page_is_told_by_its_text(read, encoding, sentences):
    cells = sentences.split("|") * 5
    content = "text,label\n" + "".join(f"{cell},a\n" for cell in cells)
    assert read(content.encode(encoding), label="label").column("text") == cells


def test_bytes_that_several_code_pages_read_alike_are_western():
    assert guess_encoding("un café bien sucré".encode("cp1252")) == "cp1252"
